# Rule 5. An accumulator is not rotated just after it is written.

#--- next
    mov r1, elem_num
    mov r0, r1 >> 1                          #! error
    thrend
    nop
    nop

#--- a condition may spare the lanes
    mov r1, elem_num
    mov.ifz r0, r1 >> 1                      #! warning
    thrend
    nop
    nop

#--- so may the write's
    mov.ifz r1, elem_num
    mov r5rep, r1 << 4                       #! warning
    thrend
    nop
    nop

#--- near miss
    mov r1, elem_num
    mov r0, r2 >> 1
    mov r3, r1 >> 1
    thrend
    nop
    nop
#--- an idle add ALU writes nothing, and nor does a move onto itself
    anop r0
    mov r1, r0 >> 2
    mov r0, r0
    mov r1, r0 >> 2
    thrend
    nop
    nop
