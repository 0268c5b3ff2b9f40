#--- each thing at its first use
    mov r0, r1  #! warning
    mov r0, r1
    mov r0, rb3  #! warning
    mov.ifz r0, 1  #! warning
    mov vpm, r0  #! warning
    thrend
    nop
    nop
#--- written first, cancelled, or moved onto itself
    xor.setf r1, r1, r1
    mov.ifz r0, r1
    mov r2, r2
    mov t0s, r0
    ldtmu0
    mov r0, r4
    thrend
    nop
    nop
#--- written on one path, which is for the emulator to judge
    mov.setf -, unif
    brr.allz -, r:later
    nop
    nop
    nop
    mov r1, 1
:later
    mov r0, r1
    thrend
    nop
    nop
