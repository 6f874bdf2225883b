//! Side tables: what the layer remembers about a driver's handle, which it never wraps.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, Weak};

/// A panic is reported where it happens; it must not make every later call fail too.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Table<K, V: ?Sized>(RwLock<HashMap<K, Arc<V>>>);

impl<K, V: ?Sized> Default for Table<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Eq + Hash, V: ?Sized> Table<K, V> {
    pub fn get(&self, key: K) -> Option<Arc<V>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(&key).cloned()
    }

    pub fn insert(&self, key: K, value: impl Into<Arc<V>>) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(key, value.into());
    }

    /// Call this before the driver destroys the object: afterwards another thread may be given the same handle.
    pub fn remove(&self, key: K) -> Option<Arc<V>> {
        self.0.write().unwrap_or_else(PoisonError::into_inner).remove(&key)
    }

    pub fn entries(&self) -> Vec<(K, Arc<V>)>
    where
        K: Copy,
    {
        let map = self.0.read().unwrap_or_else(PoisonError::into_inner);
        map.iter().map(|(key, value)| (*key, value.clone())).collect()
    }
}

/// Values that several objects share, found by key for as long as one of them lives.
pub struct SharedTable<K, V>(HashMap<K, Weak<V>>);

impl<K, V> Default for SharedTable<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Eq + Hash, V> SharedTable<K, V> {
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.0.get(key)?.upgrade()
    }

    pub fn insert(&mut self, key: K, value: V) -> Arc<V> {
        let value = Arc::new(value);
        self.0.insert(key, Arc::downgrade(&value));
        value
    }

    pub fn forget_unused(&mut self) {
        self.0.retain(|_, value| value.strong_count() > 0);
    }
}
