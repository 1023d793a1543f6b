//! What a watch has shown so far.
//!
//! When a watch has to list its objects again, no event reports the objects that were deleted meanwhile. This cache
//! finds them by comparing the new list with what it held.

use std::collections::BTreeMap;

pub struct WatchCache<K, V> {
    /// Each object is stored with the number of the latest list that had begun when the object was last seen.
    objects: BTreeMap<K, (V, u64)>,
    lists: u64,
}

impl<K, V> Default for WatchCache<K, V> {
    fn default() -> Self {
        WatchCache { objects: BTreeMap::new(), lists: 0 }
    }
}

impl<K: Ord, V> WatchCache<K, V> {
    pub fn begin_list(&mut self) {
        self.lists += 1;
    }

    /// Takes out the objects that the list no longer had.
    pub fn end_list(&mut self) -> Vec<K> {
        self.objects.extract_if(.., |_, (_, list)| *list != self.lists).map(|(key, _)| key).collect()
    }

    /// Returns what was known of the object before.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.objects.insert(key, (value, self.lists)).map(|(old, _)| old)
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.objects.remove(key).map(|(old, _)| old)
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.objects.get(key).map(|(value, _)| value)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.objects.values().map(|(value, _)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_that_is_completed_says_what_has_gone() {
        let mut cache = WatchCache::default();
        for listed in [&["a", "b", "c"][..], &["a", "b"], &["b"]] {
            cache.begin_list();
            for name in listed {
                cache.insert(*name, ());
            }
        }
        assert_eq!(cache.end_list(), ["a", "c"]);
        assert_eq!(cache.values().count(), 1);
    }
}
