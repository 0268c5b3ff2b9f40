# Rule 1. A file register is not read just after it is written.

#--- in a straight line
    mov ra1, unif
    add r0, ra1, 1                           #! error
    thrend
    nop
    nop

#--- in file B, from a load
    mov rb7, 1000
    fmul r0, rb7, r1                         #! error
    thrend
    nop
    nop

#--- by a branch
    brr ra0, r:1f
    nop
    nop
    nop
    thrend
    nop
    nop
:1
    mov ra2, ra0
    bra -, ra2                               #! error
    nop
    nop
    nop

#--- from the last delay slot to the target
    brr -, r:1f
    nop
    nop
    mov ra1, 1
    nop
:1
    mov r0, ra1                              #! error
    thrend
    nop
    nop

#--- round a loop
:1
    sub.setf r0, ra1, 1                      #! error
    brr.anynz -, r:1
    nop
    nop
    mov ra1, r0
    thrend
    nop
    nop

#--- past a branch that is not taken
    brr.allz -, r:1f
    nop
    nop
    mov ra1, 1
    mov r0, ra1                              #! error
:1
    thrend
    nop
    nop

#--- on return from a subroutine, through a copied link
    brr rb0, r:sub
    nop
    nop
    nop
    mov r0, ra1                              #! error
    thrend
    nop
    nop
:sub
    mov ra2, rb0
    nop
    bra -, ra2
    nop
    nop
    mov ra1, 1

#--- in an exported entry point
    thrend
    nop
    nop
::other
    mov ra1, 1
    mov r0, ra1                              #! error
    thrend
    nop
    nop

#--- in code that nothing reaches
    brr -, r:1f
    nop
    nop
    nop
    mov ra1, 1
:1
    mov r0, ra1                              #! warning
    thrend
    nop
    nop

#--- near miss: one between, the other file, an accumulator
    mov ra1, unif
    mov r0, rb1
    add r0, r0, ra1
    thrend
    nop
    nop

#--- near miss: other lanes, other bytes
    mov.ifz ra1, r0
    mov.ifnz r1, ra1
    mov ra2.16a, r0
    mov r1, ra2.16b
    thrend
    nop
    nop

#--- near miss: the subroutine runs between the two
    brr ra0, r:sub
    nop
    nop
    mov ra1, 1
    mov r0, ra1
    thrend
    nop
    nop
:sub
    bra -, ra0
    nop
    nop
    nop

#--- near miss: each subroutine returns only to its own caller, though both call a third
    brr ra0, r:first
    nop
    nop
    nop
    brr ra0, r:second
    nop
    nop
    nop
    mov r0, ra1
    thrend
    nop
    nop
:first
    brr ra2, r:shared
    nop
    nop
    nop
    bra -, ra0
    nop
    nop
    mov ra1, 1
:second
    brr ra2, r:shared
    nop
    nop
    nop
    bra -, ra0
    nop
    nop
    nop
:shared
    bra -, ra2
    nop
    nop
    nop
#--- a value that goes nowhere, or cancels
    mov ra0, 1
    mov -, ra0
    mov ra0, 2
    sub r0, ra0, ra0
    thrend
    nop
    nop
