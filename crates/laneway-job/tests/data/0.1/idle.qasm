thrend
nop
nop
