# Rule 9. The two ALUs do not write the same accumulator or I/O register.

#--- always
    add r0, r1, r2; fmul r0, r1, r2          #! error
    thrend
    nop
    nop

#--- under conditions that may overlap
    add.ifz r0, r1, r2; fmul.ifn r0, r1, r2  #! warning
    thrend
    nop
    nop

#--- an I/O register
    mov irq, r0; mov irq, r1                 #! error
    thrend
    nop
    nop

#--- near miss
    add.ifz r0, r1, r2; fmul.ifnz r0, r1, r2
    add ra0, r1, r2; fmul rb0, r1, r2
    thrend
    nop
    nop
#--- one value from both ALUs
    or r0, r1, r1; v8min r0, r1, r1
    ldi r2, r2, 5
    or r0, r0, r0; v8min r0, r0, r0; thrend
    nop
    nop
