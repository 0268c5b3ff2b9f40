# Runs in place of a kernel's thread end, and stores its record: the token and the QPU's number.
    read vw_wait                # whoever sees the record must see the kernel's stores
    read vr_wait

# The record goes through VPM row FIRST_ROW + row.
.if SHARES_ROWS
    .set FIRST_ROW, 0
    .set row, r3
.else
    .set FIRST_ROW, RECORD_ROW
    .set row, r1
.endif

.if ALONE
    # Any VPM row may be the kernel's until all its copies have ended.
    .if LEADS
        .rep i, COPIES - 1
            mov -, sacq(ARRIVED)
        .endr
        .rep i, COPIES - 1
            mov -, srel(RELEASED)
        .endr
    .else
        mov -, srel(ARRIVED)
        mov -, sacq(RELEASED)
    .endif
    mov r2, qpu_num             # every slot is this task's
.elseif SHARES_ROWS
    # Its slot follows from its rows: each slot has four, and the shared rows replace four slots.
    shr r2, r3, 2
    and r2, r2, 15
    shl row, r2, 2
    sub.setf -, r2, SHARED_ROWS / 4
    sub.ifnn r2, r2, 4
.else
    mov r0, vpm_setup(1, 1, h32(RECORD_ROW))
    add vr_setup, r0, qpu_num
    and r2, vpm, 15
.endif

    # The slot's descriptor: the token's two halves, and the record's address.
    shl r2, r2, 6
    mov r0, DESCRIPTORS
    add unif_addr, r2, r0

    mov r1, qpu_num
    mov r0, vpm_setup(0, 1, h32(FIRST_ROW))
    add vw_setup, r0, row
    shl r2, row, 7              # the row, as a DMA setup has it
    mov.setf -, elem_num
    mov.ifz r1, unif
    sub.setf -, elem_num, 1
    mov.ifz r1, unif
    mov vpm, r1

    mov r0, vdw_setup_0(1, 3, dma_h32(FIRST_ROW, 0))
    add vw_setup, r0, r2
    mov vw_addr, unif
    read vw_wait
    thrend
    nop
    nop
