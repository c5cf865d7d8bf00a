//! Where the model runs, and in which arithmetic.

use anyhow::{Context, Error, Result, bail, ensure};
use candle_core::DType;
use candle_core::utils::{cuda_is_available, metal_is_available};
use indicatif::DecimalBytes;
use serde::{Deserialize, Serialize};

use super::config::Config;

/// The memory for the keys and values of held paths.
const HELD_BYTES: usize = 1 << 30;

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
    fn open(self) -> Result<candle_core::Device> {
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

/// A device that answers, and the arithmetic to use on it.
pub struct Engine {
    pub device: candle_core::Device,
    /// None for int8.
    pub dtype: Option<DType>,
    pub name: String,
}

impl Hardware {
    pub(super) fn open(self) -> Result<Engine> {
        let device = self.device.open()?;
        let dtype = match self.precision {
            Precision::F32 => Some(DType::F32),
            Precision::Fast => (!device.is_cpu()).then_some(DType::BF16),
        };
        Ok(Engine::new(device, dtype))
    }
}

impl Engine {
    pub fn new(device: candle_core::Device, dtype: Option<DType>) -> Self {
        let place = match device {
            candle_core::Device::Cpu => "cpu",
            candle_core::Device::Cuda(_) => "cuda",
            candle_core::Device::Metal(_) => "metal",
        };
        Self { name: format!("{place} {}", dtype.map_or("int8", |dtype| dtype.as_str())), device, dtype }
    }

    pub fn batch_size(&self) -> usize {
        if self.device.is_cpu() { 256 } else { 4096 }
    }

    /// The number of tokens whose keys and values may be held.
    pub fn held_limit(&self, config: &Config) -> usize {
        HELD_BYTES / (config.cached_numbers() * self.dtype.map_or(2, |dtype| dtype.size_in_bytes()))
    }

    /// Refuses a model that cannot fit, before minutes go into downloading it.
    pub fn admit(&self, config: &Config) -> Result<()> {
        let weights = config.parameters().saturating_mul(self.dtype.map_or(1, |dtype| dtype.size_in_bytes()));
        // The embeddings and the head also stay as they are stored, and batches need room.
        let tables = config.vocabulary.saturating_mul(config.width * if config.tied { 2 } else { 4 });
        let needed = weights.saturating_add(weights / 8).saturating_add(tables) as u64;
        let (room, whose, advice) = match self.free_on_gpu()? {
            Some(free) => (free, "is free on the GPU", "free the GPU, pass `--device cpu`"),
            None if self.dtype == Some(DType::F32) => {
                (memory(), "is all there is", "leave out `--precision f32`")
            }
            None => (memory(), "is all there is", "use a larger machine"),
        };
        let (name, shown, shown_room) = (&self.name, DecimalBytes(needed), DecimalBytes(room));
        ensure!(
            needed <= room,
            "the model needs about {shown} of memory on {name}, and {shown_room} {whose}: \
             {advice}, choose a smaller `--model`, or pass `--server`"
        );
        Ok(())
    }

    /// None where the device uses the machine's own memory.
    fn free_on_gpu(&self) -> Result<Option<u64>> {
        #[cfg(feature = "cuda")]
        if let candle_core::Device::Cuda(gpu) = &self.device {
            return Ok(Some(gpu.cuda_stream().context().mem_get_info()?.0 as u64));
        }
        Ok(None)
    }

    /// Says what to do about a GPU that has filled up since the model was admitted.
    pub fn explain(&self, error: Error) -> Error {
        let cause = format!("{error:#}").to_lowercase().replace('_', " ");
        let is_full =
            ["out of memory", "alloc failed", "failed to create"].iter().any(|sign| cause.contains(sign));
        if is_full {
            error.context("the GPU is out of memory: free it, or pass `--device cpu`")
        } else {
            error
        }
    }
}

/// The machine's memory, or a container's share of it.
fn memory() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let known = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    if known == 0 { u64::MAX } else { known }
}
