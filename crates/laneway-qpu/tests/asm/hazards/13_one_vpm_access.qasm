# Rule 13. One VPM or DMA access in an instruction, or a read with a write.

#--- two waits
    read vr_wait; read vw_wait               #! warning
    thrend
    nop
    nop

#--- two writes
    mov vw_setup, r0; mov vpm, r1            #! error
    thrend
    nop
    nop

#--- beside a TMU load
    mov t0s, r0
    mov vpm, r1; ldtmu0                      #! warning
    thrend
    nop
    nop

#--- near miss
    mov vr_setup, vpm_setup(1, 1, h32(0))
    mov vpm, vpm
    thrend
    nop
    nop
