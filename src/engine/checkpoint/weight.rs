//! One matrix or vector of a checkpoint, in its stored type. Rows are read as they are needed, so
//! loading never holds a second copy of the model.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use candle_core::quantized::GgmlDType;
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::{DType, Device, Tensor};

#[derive(Clone)]
enum Place {
    File(Arc<Path>, u64),
    Memory(Arc<Vec<u8>>),
}

#[derive(Clone)]
pub struct Weight {
    pub shape: Vec<usize>,
    kind: GgmlDType,
    place: Place,
}

impl Weight {
    /// A weight that starts at `offset` of a file of `length` bytes.
    pub fn stored(
        file: &Arc<Path>,
        length: u64,
        offset: u64,
        kind: GgmlDType,
        shape: Vec<usize>,
    ) -> Result<Self> {
        let weight = Self { shape, kind, place: Place::File(file.clone(), offset) };
        let elements = weight.shape.iter().fold(1_u64, |count, &size| count.saturating_mul(size as u64));
        let bytes = (elements / kind.block_size() as u64).saturating_mul(kind.type_size() as u64);
        ensure!(offset.saturating_add(bytes) <= length, "the file is cut short: download it again");
        ensure!(weight.columns().is_multiple_of(kind.block_size()), "a weight has partial blocks");
        Ok(weight)
    }

    pub fn in_memory(bytes: Vec<u8>, kind: GgmlDType, shape: Vec<usize>) -> Self {
        Self { shape, kind, place: Place::Memory(Arc::new(bytes)) }
    }

    /// A vector counts as a column.
    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    pub fn columns(&self) -> usize {
        self.shape.iter().skip(1).product()
    }

    fn bytes(&self, rows: Range<usize>) -> Result<Cow<'_, [u8]>> {
        ensure!(rows.end <= self.rows(), "the model has no token or row {}", rows.end - 1);
        let row = self.columns() / self.kind.block_size() * self.kind.type_size();
        match &self.place {
            Place::Memory(bytes) => Ok(Cow::Borrowed(&bytes[rows.start * row..rows.end * row])),
            Place::File(path, offset) => {
                let mut bytes = vec![0; rows.len() * row];
                let read = File::open(path).and_then(|mut file| {
                    file.seek(SeekFrom::Start(offset + (rows.start * row) as u64))?;
                    file.read_exact(&mut bytes)
                });
                read.with_context(|| path.display().to_string())?;
                Ok(Cow::Owned(bytes))
            }
        }
    }

    /// The same weight, no longer in need of its file.
    pub fn resident(self) -> Result<Self> {
        Ok(Self::in_memory(self.bytes(0..self.rows())?.into_owned(), self.kind, self.shape))
    }

    /// With row `i` taken from row `source(i)`.
    pub fn reordered(self, source: impl Fn(usize) -> usize) -> Result<Self> {
        let bytes = self.bytes(0..self.rows())?;
        let rows: Vec<_> = bytes.chunks(bytes.len() / self.rows()).collect();
        let bytes = (0..rows.len()).map(|row| rows[source(row)]).collect::<Vec<_>>().concat();
        Ok(Self::in_memory(bytes, self.kind, self.shape.clone()))
    }

    pub fn read(&self, rows: Range<usize>) -> Result<Vec<f32>> {
        let shape = vec![rows.len(), self.columns()];
        let bytes = self.bytes(rows)?;
        if self.kind == GgmlDType::BF16 {
            // The usual case, and three times as fast as the general one.
            let widen = |&pair: &[u8; 2]| f32::from_bits(u32::from(u16::from_le_bytes(pair)) << 16);
            return Ok(bytes.as_chunks().0.iter().map(widen).collect());
        }
        let blocks = qtensor_from_ggml(self.kind, &bytes, shape, &Device::Cpu)?;
        Ok(blocks.dequantize(&Device::Cpu)?.flatten_all()?.to_vec1()?)
    }

    pub fn values(&self) -> Result<Vec<f32>> {
        self.read(0..self.rows())
    }

    /// On the CPU.
    pub fn tensor(&self, dtype: DType) -> Result<Tensor> {
        if (self.kind, dtype) == (GgmlDType::BF16, DType::BF16) {
            return Ok(Tensor::from_raw_buffer(
                &self.bytes(0..self.rows())?,
                dtype,
                &self.shape,
                &Device::Cpu,
            )?);
        }
        Ok(Tensor::from_vec(self.values()?, &*self.shape, &Device::Cpu)?.to_dtype(dtype)?)
    }
}
