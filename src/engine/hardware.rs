//! Where the model runs, and in which arithmetic.

use anyhow::{Context, Result, bail};
use candle_core::utils::{cuda_is_available, metal_is_available};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Device {
    /// A GPU if this build and this machine have one, otherwise the CPU
    #[default]
    Auto,
    Cpu,
    Cuda,
    Metal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// int8 on the CPU, bf16 on a GPU
    #[default]
    Fast,
    /// The reference
    F32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Hardware {
    pub device: Device,
    pub precision: Precision,
}

impl Device {
    pub(super) fn open(self) -> Result<candle_core::Device> {
        use candle_core::Device as Candle;
        match self {
            Self::Cpu => Ok(Candle::Cpu),
            Self::Cuda if !cuda_is_available() => {
                bail!("this build has no CUDA support: build with `--features cuda`, or pass `--device cpu`")
            }
            Self::Metal if !metal_is_available() => {
                bail!(
                    "this build has no Metal support: build with `--features metal`, or pass `--device cpu`"
                )
            }
            Self::Cuda => Candle::new_cuda(0).context("no CUDA device answers: pass `--device cpu`"),
            Self::Metal => Candle::new_metal(0).context("no Metal device answers: pass `--device cpu`"),
            Self::Auto => Ok(Self::Cuda.open().or_else(|_| Self::Metal.open()).unwrap_or(Candle::Cpu)),
        }
    }
}
