//! Work that is too slow for the thread that answers keys.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, mpsc};

#[derive(Clone)]
pub struct Background {
    pub spawn: fn(Box<dyn FnOnce() + Send>),
    /// Asks for a new frame, from any thread.
    pub wake: Arc<dyn Fn() + Send + Sync>,
}

impl Background {
    pub fn threads(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self { spawn: |job| drop(std::thread::spawn(job)), wake: Arc::new(wake) }
    }
}

/// A value that is worked out in the background for one key at a time. Keys that come and go in the
/// meantime are skipped, so holding an arrow key down piles up no work.
pub struct Deferred<K, V> {
    running: Option<(K, mpsc::Receiver<std::thread::Result<V>>)>,
    done: Option<(K, V)>,
    is_current: bool,
}

impl<K, V> Default for Deferred<K, V> {
    fn default() -> Self {
        Self { running: None, done: None, is_current: false }
    }
}

impl<K: PartialEq + Clone, V: Send + 'static> Deferred<K, V> {
    /// Call this before each frame. `job` is called only if there is work to start.
    pub fn want<F>(&mut self, background: &Background, key: K, job: impl FnOnce() -> F)
    where
        F: FnOnce() -> V + Send + 'static,
    {
        self.collect();
        if self.running.is_none() && !self.has(&key) {
            let ((sender, receiver), job, wake) = (mpsc::channel(), job(), background.wake.clone());
            (background.spawn)(Box::new(move || {
                // Nobody may be waiting for it any more.
                let _ = sender.send(std::panic::catch_unwind(AssertUnwindSafe(job)));
                wake();
            }));
            self.running = Some((key.clone(), receiver));
            self.collect();
        }
        self.is_current = self.has(&key);
    }

    fn has(&self, key: &K) -> bool {
        self.done.as_ref().is_some_and(|done| done.0 == *key)
    }

    fn collect(&mut self) {
        if let Some(result) = self.running.as_ref().and_then(|running| running.1.try_recv().ok()) {
            let value = result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            self.done = self.running.take().map(|(key, _)| (key, value));
        }
    }

    /// The last value, which may be for an earlier key.
    pub fn latest(&self) -> Option<&V> {
        self.done.as_ref().map(|done| &done.1)
    }

    /// The value for the key that was last wanted.
    pub fn current(&self) -> Option<&V> {
        self.latest().filter(|_| self.is_current)
    }
}
