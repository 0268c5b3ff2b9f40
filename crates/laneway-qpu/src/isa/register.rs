//! Register addresses and their names.

use std::borrow::Cow;

use super::addr;

/// One of the two register address spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum File {
    /// `ra0` to `ra31`, and the I/O registers above them.
    A,
    /// `rb0` to `rb31`, and the I/O registers above them.
    B,
}

impl File {
    /// The other space.
    pub const fn other(self) -> Self {
        match self {
            Self::A => Self::B,
            Self::B => Self::A,
        }
    }
}

/// An address, 0 to 63, in one of the two spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg {
    /// Its space.
    pub file: File,
    /// Below 32 a file register, from there on one of [`addr`].
    pub addr: u8,
}

impl Reg {
    /// The address in A space.
    pub const fn a(addr: u8) -> Self {
        Self {
            file: File::A,
            addr,
        }
    }

    /// The address in B space.
    pub const fn b(addr: u8) -> Self {
        Self {
            file: File::B,
            addr,
        }
    }

    /// Whether it is one of `ra0` to `ra31` and `rb0` to `rb31`.
    pub const fn is_file_register(self) -> bool {
        self.addr < 32
    }

    /// Its name as a source, such as `ra7` or `unif`.
    pub fn read_name(self) -> Cow<'static, str> {
        self.name(|named| named.readable)
    }

    /// Its name as a destination, such as `ra7`, `r0` or `-`.
    pub fn write_name(self) -> Cow<'static, str> {
        self.name(|named| named.writable)
    }

    /// Its name by number alone, such as `rb48`.
    pub(crate) fn numbered_name(self) -> String {
        let file = if self.file == File::A { 'a' } else { 'b' };
        format!("r{file}{}", self.addr)
    }

    fn name(self, usable: impl Fn(&Named) -> bool) -> Cow<'static, str> {
        if self.is_file_register() {
            return self.numbered_name().into();
        }
        Self::NAMED
            .iter()
            .find(|n| n.addr == self.addr && n.file.is_none_or(|f| f == self.file) && usable(n))
            .map_or_else(|| self.numbered_name().into(), |n| n.names[0].into())
    }
}

/// An address above 31 that has a name.
pub(crate) struct Named {
    /// The name that we print, then others that we accept.
    pub(crate) names: &'static [&'static str],
    pub(crate) addr: u8,
    /// `None` if it means the same in both spaces.
    pub(crate) file: Option<File>,
    pub(crate) readable: bool,
    pub(crate) writable: bool,
}

macro_rules! named {
    ($($addr:expr, $file:ident, $access:ident: $($name:literal)+;)*) => {
        &[$(Named {
            names: &[$($name),+],
            addr: $addr,
            file: named!(@file $file),
            readable: named!(@access $access).0,
            writable: named!(@access $access).1,
        }),*]
    };
    (@file AB) => { None };
    (@file $file:ident) => { Some(File::$file) };
    (@access R) => { (true, false) };
    (@access W) => { (false, true) };
    (@access RW) => { (true, true) };
}

impl Reg {
    pub(crate) const NAMED: &'static [Named] = named! {
        addr::UNIFORM, AB, R: "unif" "uniform_read";
        addr::R0, AB, W: "r0";
        addr::R0 + 1, AB, W: "r1";
        addr::R0 + 2, AB, W: "r2";
        addr::R3, AB, W: "r3";
        addr::VARYING, AB, R: "vary" "varying_read";
        addr::TMU_NOSWAP, AB, W: "tmurs" "tmu_noswap";
        addr::R5, A, W: "r5quad";
        addr::R5, B, W: "r5rep";
        addr::ELEM_QPU_NUM, A, R: "elem_num" "element_number";
        addr::ELEM_QPU_NUM, B, R: "qpu_num" "qpu_number";
        addr::HOST_INTERRUPT, AB, W: "irq" "interrupt" "host_int";
        addr::NONE, AB, W: "-";
        addr::UNIFORM_ADDRESS, A, W: "unif_addr" "uniforms_address";
        addr::UNIFORM_ADDRESS, B, W: "unif_addr_rel";
        addr::COORD, A, RW: "x_coord" "x_pixel_coord" "quad_x";
        addr::COORD, B, RW: "y_coord" "y_pixel_coord" "quad_y";
        addr::MS_REV_FLAGS, A, RW: "ms_mask" "ms_flags";
        addr::MS_REV_FLAGS, B, RW: "rev_flag";
        addr::TILE_STENCIL, AB, W: "stencil" "tlb_stencil" "tlb_stencil_setup";
        addr::TILE_Z, AB, W: "tlbz" "tlb_z";
        addr::TILE_COLOUR_MS, AB, W: "tlbm" "tlb_colour_ms" "tlb_color_ms";
        addr::TILE_COLOUR, AB, W: "tlbc" "tlb_colour_all" "tlb_color_all";
        addr::TILE_ALPHA_MASK, AB, W: "tlbam" "tlb_alpha_mask";
        addr::VPM, AB, RW: "vpm" "vpm_read" "vpm_write";
        addr::DMA_BUSY, A, R: "vr_busy" "vpm_ld_busy";
        addr::DMA_BUSY, B, R: "vw_busy" "vpm_st_busy";
        addr::VPM_SETUP, A, W: "vr_setup" "vpmvcd_rd_setup";
        addr::VPM_SETUP, B, W: "vw_setup" "vpmvcd_wr_setup";
        addr::DMA_WAIT, A, R: "vr_wait" "vpm_ld_wait";
        addr::DMA_WAIT, B, R: "vw_wait" "vpm_st_wait";
        addr::DMA_ADDRESS, A, W: "vr_addr" "vpm_ld_addr";
        addr::DMA_ADDRESS, B, W: "vw_addr" "vpm_st_addr";
        addr::MUTEX, AB, RW: "mutex" "mutex_acquire" "mutex_release" "mutex_acq" "mutex_rel";
        addr::SFU_RECIP, AB, W: "recip" "sfu_recip";
        addr::SFU_RECIP_SQRT, AB, W: "recipsqrt" "sfu_recipsqrt";
        addr::SFU_EXP, AB, W: "exp" "sfu_exp";
        addr::SFU_LOG, AB, W: "log" "sfu_log";
        addr::TMU0_S, AB, W: "t0s" "tmu0_s";
        addr::TMU0_S + 1, AB, W: "t0t" "tmu0_t";
        addr::TMU0_S + 2, AB, W: "t0r" "tmu0_r";
        addr::TMU0_B, AB, W: "t0b" "tmu0_b";
        addr::TMU1_S, AB, W: "t1s" "tmu1_s";
        addr::TMU1_S + 1, AB, W: "t1t" "tmu1_t";
        addr::TMU1_S + 2, AB, W: "t1r" "tmu1_r";
        addr::TMU1_B, AB, W: "t1b" "tmu1_b";
    };
}
