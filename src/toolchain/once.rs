//! Work that is done once, however many tasks or processes ask for it.

use std::{
    collections::HashMap,
    fs::File,
    hash::Hash,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::OnceCell;

use super::{cannot_write, in_background};
use crate::{cache::open_lock_file, cuda::status::Setback};

type Slot<Value> = Arc<OnceCell<Result<Value, Setback>>>;

/// Remembers one outcome for each key, for the life of the process.
pub struct OncePer<Key, Value>(Mutex<HashMap<Key, Slot<Value>>>);

impl<Key, Value> Default for OncePer<Key, Value> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: Clone + Eq + Hash, Value: Clone> OncePer<Key, Value> {
    pub async fn get<Work: Future<Output = Result<Value, Setback>>>(
        &self,
        key: &Key,
        work: impl FnOnce() -> Work,
    ) -> Result<Value, Setback> {
        let slot = guarded(&self.0).entry(key.clone()).or_default().clone();
        // Boxed, so that the many callers who only wait stay small.
        slot.get_or_init(|| Box::pin(work())).await.clone()
    }
}

pub fn guarded<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps other processes from `name` in `store` until the result is dropped or this process ends.
pub async fn turn_at(store: &Path, name: &str) -> Result<File, Setback> {
    let file = open_lock_file(&store.join("locks").join(name)).map_err(cannot_write)?;
    in_background(move || file.lock().map(|()| file)).await.map_err(cannot_write)
}
