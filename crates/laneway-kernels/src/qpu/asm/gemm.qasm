# c = c + alpha a b, for a of m x k, b of k x n and c of m x n.
# Uniforms: a, b and c, each with its pitch; alpha, m, n, k, VPM row (plus BAND_IS_LENT).
#
# c is made in tiles of 16 rows by 64 columns: a row to a lane, and a column to each of the 64 file
# registers. For each k a TMU gathers a's column into r4, and b's row streams in as uniforms, so one
# instruction multiplies for one column and adds for the column before. A step takes 66 instructions,
# because no uniform may be read in the two after the stream has moved; the last sums fill those two.
#
# A tile narrower than 64 uses the last registers, and jumps over the code for the others. Its width
# is a multiple of 4 or less than 4, so that all its stores have one shape.
#
# The sums are columns and c lies in rows, so the VPM must turn them, and that takes 16 of its rows.
# A host may lend those from BAND on, for all tasks to share under the mutex. Without this band, and
# at c's edges, a tile is stored four columns at a time, which takes many more memory accesses.
# No DMA is done under the mutex. Tasks that wait long for it drift apart, and then no longer find
# each other's lines of a and b in the L2 cache.

.const WIDTH, 64
.const BLOCKS, WIDTH / 16
.const AHEAD, 2                         # columns of a on their way, besides the one in r4

# The sums of column j. Odd ones are in file A, which leaves file B's port to an immediate.
.func sums(j)
    .if j & 1
        ra0 + j / 2
    .else
        rb0 + j / 2
    .endif
.endf
.set ra_skip, sums(1)                   # in a narrow tile: bytes of code to jump over

# No register is left for the kernel's variables, so they share the lanes of r2.
.const STORE_AT, 0                      # where the tile goes, or its next four columns
.const A,        1                      # a and c, from the tile's first row on
.const A_PITCH,  2
.const B,        3
.const B_PITCH,  4
.const C,        5
.const C_PITCH,  6
.const ALPHA,    7
.const LAST_ROW, 8                      # counted from the tile's first row
.const N,        9
.const K,        10
.const STORE_ROW, 11                    # the setup for storing a row (negative); 0 without the band
.const COLUMN,   12                     # the tile's first
.const COLUMNS,  13                     # its width
.const WRITE,    14                     # the setup for writing the task's four VPM rows,
.const STORE,    15                     # and for storing them as columns

# As the source of a `mov` to r5rep, this gives the variable to every lane.
.set var(lane) r2 << lane

.macro put, lane, value
    sub.setf -, elem_num, lane
    mov.ifz r2, value
.endm

# Leaves in r3 the addresses of a column of the tile's rows. Lanes past the last row repeat it.
.macro point_at_rows, start, pitch
    mov r5rep, var(LAST_ROW)
    min r3, elem_num, r5;           mov r5rep, var(pitch)
    mul24 r3, r3, r5
    mov r5rep, var(start)
    add r3, r3, r5
.endm

# Multiplies for columns `first` to `last`, adding each product one instruction later.
.macro columns, first, last
    .rep i, last + 1 - first
        .lset j, first + i
        fadd sums(j - 1), sums(j - 1), r0; fmul r0, r4, unif
    .endr
.endm

.const WRITE_OWN_ROWS, vpm_setup(0, 1, h32(0))

# A setup for the band: by columns in even turns, and by rows in odd ones.
.func band_setup(reads, turn)
    .if turn & 1
        vpm_setup(reads, 1, h32(BAND))
    .else
        vpm_setup(reads, 1, v32(BAND, 0))
    .endif
.endf

# The steps left over, one at a time: a few in a full tile, all of them in a narrow one.
# Their number and the variables have been waiting in the VPM.
.macro last_steps, is_narrow
    .if is_narrow
        brr -, ra_skip, r:1f
        nop
        nop
    .endif
    mov r1, vpm
:1
    fmul r0, r4, unif
    columns 1, 63
    sub.setf -, r1, AHEAD + 2
    add.ifnn r3, r3, 4              # at a's last column, stay there
    sub.setf r1, r1, 1;             mov t0s, r3
    .if is_narrow
        brr.anynz -, ra_skip, r:1
    .else
        brr.anynz -, r:1
    .endif
    add r2, r2, r5;                 mov unif_addr, r2
    fadd sums(63), sums(63), r0;    ldtmu0
    nop

    mov r2, vpm
    .rep i, AHEAD
        ldtmu0                      # unused
    .endr
.endm

    # The program starts here.
    mov r2, 0
    .foreach lane, A, A_PITCH, B, B_PITCH, C, C_PITCH, ALPHA
        put lane, unif
    .endfor
    sub r0, unif, 1
    put LAST_ROW, r0
    put N, unif
    put K, unif
    mov r1, unif
    mov r0, BAND_IS_LENT
    and.setf r0, r1, r0
    sub r1, r1, r0
    shl r3, r1, 7
    mov.ifnz r0, vdw_setup_0(4, 16, dma_h32(0, 0))
    add.ifnz r0, r0, r3
    put STORE_ROW, r0
    mov r0, WRITE_OWN_ROWS
    add r0, r0, r1
    put WRITE, r0
    nop

# Until the sums are cleared, the register files are free.
.set ra_offset, ra1                     # bytes from a row's start to the tile's
.set ra_width,  ra2
.set ra_rounds, ra4                     # of the main loop; negative in a narrow tile
.set rb_steps,  rb0                     # left over by it

:tile
    # Start the lookups first: a's first columns, or its last one again if it has so few.
    point_at_rows A, A_PITCH
    mov r5rep, var(K)
    sub r0, r5, 1
    shl r1, r0, 2
    add r1, r1, r3
    .rep i, AHEAD
        add r3, r3, 4;              mov t0s, r3
        min r3, r3, r1
    .endr
    sub r0, r0, AHEAD;              mov t0s, r3

    # The main loop takes four steps a round, and stops before it would look past a's last column.
    max r0, r0, 0
    shr ra_rounds, r0, 2
    and r0, r0, -4
    sub rb_steps, r5, r0

    # The tile's width.
    mov r5rep, var(COLUMN)
    shl ra_offset, r5, 2;           mov r0, r5
    mov r1, WIDTH
    mov r5rep, var(N)
    sub r0, r5, r0;                 mov r5rep, var(K)
    sub.setf -, r0, r1
    mov.ifn ra_rounds, -1
    min r0, r0, r1;                 mov.ifn rb_steps, r5
    and.setf r1, r0, -4
    min r0, r0, 4;                  mov.ifz r1, r0
    mov ra_width, r1;               mov r5rep, var(C)
    put COLUMNS, r1
    mov.setf -, elem_num;           read vw_wait    # Z marks STORE_AT
    add.ifz r2, r5, ra_offset

    # The loops need every register, so the variables go to the VPM, to be read back after them.
    mov r0, 2 << 20                 # turns a setup for writing into one for two reads
    mov vw_setup, var(WRITE)
    mov vpm, rb_steps
    mov vpm, r2;                    mov r5rep, var(WRITE)
    add r1, r5, r0;                 mov r5rep, var(B)
    add r0, r5, ra_offset;          mov r5rep, var(B_PITCH)

    # From here r2 and r5 hold b's next row and its pitch in their first quad. In the others they
    # hold a count of the main loop's steps, which rises to zero, and 1.
    add r2, r0, r5;                 mov unif_addr, r0
    sub.setf -, elem_num, 4;        mov r0, r5
    shl r5rep, ra_rounds, 2
    sub.ifnn r2, 0, r5
    mov.ifnn r0, 1
    mov r5quad, r0
    mov r0, WIDTH
    sub r0, r0, ra_width;           ldtmu0
    mov.setf -, ra_rounds

    # Clear the sums.
    .rep i, 29
        mov ra3 + i, 0;             mov rb3 + i, 0
    .endr
    mov vr_setup, r1
    brr.alln -, r:narrow
    shl ra_skip, r0, 3              # 0 in a full tile, as its sums must be
    mov ra1, 0;                     mov rb1, 0
    mov ra2, 0;                     mov rb2, 0
    brr.allz -, r:full_tile_ends
    mov rb0, 0
    mov r0, 0
    mov r1, 0

    # Each step begins with the last two products of the step before, in r0 and r1. It ends by moving
    # the uniform stream and taking a's next column.
:main_loop
    .rep step, 3
        fadd sums(63), sums(63), r1; mul24 r1, r5, step
        fadd sums(62), sums(62), r0
        add t0s, r3, 4 + 4 * step;  fmul r0, r4, unif
        columns 1, 62
        add unif_addr, r2, r1;      fmul r1, r4, unif; ldtmu0
    .endr
    fadd sums(63), sums(63), r1;    mul24 r1, r5, 4
    fadd sums(62), sums(62), r0
    add r3, r3, 16;                 fmul r0, r4, unif
    add.setf r2, r2, r1;            mov t0s, r3
    columns 1, 60
    brr.allnz -, r:main_loop
    columns 61, 62
    sub unif_addr, r2, r5;          fmul r1, r4, unif; ldtmu0

    fadd sums(63), sums(63), r1
    fadd sums(62), sums(62), r0
:full_tile_ends
    last_steps 0

    # A tile goes through the band if that is lent, and the tile has all 16 rows.
    mov r5rep, var(LAST_ROW)
    sub r0, 14, r5
    mov r5rep, var(STORE_ROW)
    and.setf -, r0, r5;             mov r5rep, r2   # STORE_AT
    brr.allnn -, r:by_columns
    shl r1, elem_num, 2
    add r1, r1, r5;                 mov r5rep, var(ALPHA)
    mov r0, 64

    # Look up c's first row, which is at r1.
    add r3, r1, r0;                 mov t0s, r1
    .rep block, BLOCKS - 1
        add r3, r3, r0;             mov t0s, r3
    .endr
    mov vw_setup, vdw_setup_1(0)

    # Scale each 16 x 16 block of sums and turn it, so that its registers hold rows. A block goes
    # into the band as the one before comes out, so they go in by columns and by rows in turn.
    read mutex
    mov vw_setup, band_setup(0, 0)
    .rep i, 16
        fmul vpm, sums(i), r5
    .endr
    .rep block, BLOCKS - 1
        mov vr_setup, band_setup(16, block + 1)
        mov vw_setup, band_setup(0, block + 1)
        .rep i, 16
            mov sums(16 * block + i), vpm; fmul vpm, sums(16 * (block + 1) + i), r5
        .endr
    .endr
    mov vr_setup, band_setup(16, BLOCKS)
    .rep i, 16
        mov sums(WIDTH - 16 + i), vpm
    .endr
    mov mutex, r0;                  mov r5rep, var(C_PITCH)

    # Add c to each row and store it from the task's own VPM rows, looking up the next row.
    .rep row, 16
        .if row > 0
            read vw_wait
        .endif
        add r1, r1, r5;             mov vw_setup, var(WRITE)
        .rep block, BLOCKS
            .if block == 0
                mov r3, r1;         ldtmu0
            .else
                add r3, r3, r0;     ldtmu0
            .endif
            .if row < 15
                fadd vpm, r4, sums(16 * block + row); mov t0s, r3
            .else
                fadd vpm, r4, sums(16 * block + row)
            .endif
        .endr
        mov vw_setup, var(STORE_ROW)
        sub vw_addr, r1, r5
    .endr

:next_tile
    # On to the right,
    sub.setf -, elem_num, COLUMN
    mov r5rep, var(COLUMNS)
    add.ifz r2, r2, r5;             mov r5rep, var(N)
    sub.ifz.setf -, r5, r2
    brr.allnz -, r:tile
    nop
    nop
    nop

    # or down, and back to the left.
    put COLUMN, 0
    mov.setf -, [0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]    # A and C, each before its pitch
    mov r0, r2 << 1
    shl r0, r0, 4
    add.ifnz r2, r2, r0
    sub.setf -, elem_num, LAST_ROW
    sub.ifz r2, r2, 16
    nop
    mov r5rep, var(LAST_ROW)
    mov.setf -, r5
    brr.allnn -, r:tile
    mov r5rep, var(WRITE)
    mov r3, r5                      # the runtime's record wants the task's first VPM row here
    nop
    read vw_wait
    thrend
    nop
    nop

:narrow
    last_steps 1

:by_columns
    # A store takes the last r3 of the four VPM rows to columns in memory.
    mov r5rep, var(COLUMNS)
    min r3, r5, 4
    shl r1, r3, 16
    mov r5rep, var(WRITE)
    sub r0, r5, r3;                 mov r5rep, var(LAST_ROW)
    shl r0, r0, 7
    add r1, r1, r0
    min r0, r5, 15
    shl r0, r0, 23
    add r1, r1, r0;                 mov r5rep, var(C_PITCH)
    mov r0, vdw_setup_0(1, 0, dma_v32(4, 0)) - (WRITE_OWN_ROWS << 7)
    add r1, r1, r0
    put STORE, r1
    shl r0, r3, 2
    sub r0, r5, r0
    max r0, r0, 0                   # a single row may come with any pitch
    mov r1, vdw_setup_1(0)
    add vw_setup, r0, r1

    # Look up c's first four columns. A tile of fewer repeats its first one, to be left unstored.
    point_at_rows STORE_AT, C_PITCH
    mov r5rep, var(COLUMNS)
    min r0, r5, 4
    shl r0, r0, 2
    add r1, r3, r0;                 mov r0, r3
    .rep i, 4
        sub r3, r1, 16 - 4 * i
        max t0s, r3, r0
    .endr

    # Four columns at a time, add alpha times the sums and store them, looking up the next four.
    mov r0, WIDTH
    sub.setf r0, r0, r5;            mov r5rep, var(ALPHA)
    shr r0, r0, 2;                  mov r1, r5
    mov r5rep, 8 * 12               # the bytes of code for four columns
    mul24.ifnz ra_skip, r0, r5
    mov r5rep, 4
    brr.allnz -, ra_skip, r:four_columns
    mov.setf -, elem_num            # Z marks STORE_AT
    nop
    nop
:four_columns
    .rep group, WIDTH / 4
        read vw_wait
        mov vw_setup, var(WRITE)
        .rep i, 4
            add r3, r3, r5;         fmul r0, sums(4 * group + i), r1; ldtmu0
            .if group + 1 < WIDTH / 4
                fadd vpm, r4, r0;   mov t0s, r3
            .else
                fadd vpm, r4, r0
            .endif
        .endr
        mov vw_setup, var(STORE)
        add.ifz r2, r2, 16;         mov vw_addr, r2
    .endr
    brr -, r:next_tile
    nop
    nop
    nop
