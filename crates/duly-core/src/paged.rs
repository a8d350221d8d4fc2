//! An ordered map whose copies share structure, for the indexes that have an entry for every job.
//!
//! It is a persistent map of small sorted pages. Unlike a persistent map of single entries, it can be
//! built at the speed of a copy, packs ascending keys tightly, and counts a range by its pages.

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use imbl::OrdMap;
use smallvec::SmallVec;

const PAGE: usize = 32;

type Entries<K, V> = SmallVec<[(K, V); PAGE]>;
type Page<K, V> = Arc<Entries<K, V>>;

#[derive(Clone)]
pub(crate) struct Paged<K, V> {
    /// It is empty only if there is no other. Most maps have no other.
    first: Page<K, V>,
    /// Each under a key that is above all of the page before, and not above its own.
    later: Option<OrdMap<K, Page<K, V>>>,
    len: usize,
}

impl<K, V> Default for Paged<K, V> {
    fn default() -> Self {
        Self { first: Arc::default(), later: None, len: 0 }
    }
}

fn place<K: Ord, V>(page: &[(K, V)], key: &K) -> Result<usize, usize> {
    page.binary_search_by(|(other, _)| other.cmp(key))
}

impl<K: Ord + Clone, V: Clone> Paged<K, V> {
    /// The keys must be ascending, with none twice.
    pub fn from_ascending(entries: impl IntoIterator<Item = (K, V)>) -> Self {
        let (mut entries, mut map) = (entries.into_iter(), Self::default());
        loop {
            let page: Entries<K, V> = entries.by_ref().take(PAGE).collect();
            let Some((key, _)) = page.first() else { return map };
            let is_first = map.len == 0;
            map.len += page.len();
            match is_first {
                true => map.first = Arc::new(page),
                false => {
                    drop(map.later.get_or_insert_default().insert(key.clone(), Arc::new(page)))
                }
            }
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// With the key that it is under, unless it is the first.
    fn page(&self, key: &K) -> (Option<&K>, &Page<K, V>) {
        let later = self.later.as_ref().and_then(|later| later.get_prev(key));
        later.map_or((None, &self.first), |(least, page)| (Some(least), page))
    }

    fn page_mut(&mut self, key: &K) -> &mut Entries<K, V> {
        let later = self.later.as_mut().and_then(|later| later.get_prev_mut(key));
        Arc::make_mut(later.map_or(&mut self.first, |(_, page)| page))
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        let page = self.page(key).1;
        place(page, key).ok().map(|at| &page[at].1)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let page = self.page_mut(key);
        place(page, key).ok().map(|at| &mut page[at].1)
    }

    pub fn first_key(&self) -> Option<&K> {
        self.first.first().map(|(key, _)| key)
    }

    /// The least key from this bound on.
    pub fn key_from(&self, bound: Bound<&K>) -> Option<&K> {
        let (Bound::Included(key) | Bound::Excluded(key)) = bound else { return self.first_key() };
        let in_page = cut(self.page(key).1, bound, Bound::Unbounded).first();
        let in_next = || {
            let mut pages =
                self.later.as_ref()?.range::<_, K>((Bound::Excluded(key), Bound::Unbounded));
            pages.next()?.1.first()
        };
        in_page.or_else(in_next).map(|(key, _)| key)
    }

    pub fn insert(&mut self, key: K, value: V) {
        let page = self.page_mut(&key);
        let at = match place(page, &key) {
            Ok(at) => return page[at].1 = value,
            Err(at) => at,
        };
        if page.len() < PAGE {
            page.insert(at, (key, value));
        } else {
            // Ascending keys leave each page full.
            let kept = if at == PAGE { PAGE } else { PAGE / 2 };
            let mut rest: Entries<K, V> = page.drain(kept..).collect();
            match at.checked_sub(kept) {
                Some(at) => rest.insert(at, (key, value)),
                None => page.insert(at, (key, value)),
            }
            self.later.get_or_insert_default().insert(rest[0].0.clone(), Arc::new(rest));
        }
        self.len += 1;
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let page = self.page_mut(key);
        let (_, value) = page.remove(place(page, key).ok()?);
        if page.len() <= PAGE / 4 {
            self.merge_around(key);
        }
        self.len -= 1;
        Some(value)
    }

    /// Joins a thin page with the one before it, or the first with the next, if they fit in one.
    fn merge_around(&mut self, key: &K) {
        let Some(later) = &mut self.later else { return };
        let Some((least, page)) =
            later.get_prev(key).or_else(|| later.get_min().map(|(k, v)| (k, v)))
        else {
            return;
        };
        let before = later.range::<_, K>(..least).next_back().map_or(&self.first, |(_, page)| page);
        if before.len() + page.len() > PAGE {
            return;
        }
        let (least, page) = (least.clone(), Arc::clone(page));
        later.remove(&least);
        self.later.take_if(|later| later.is_empty());
        if !page.is_empty() {
            self.page_mut(&least).extend(Arc::unwrap_or_clone(page));
        }
    }

    fn slices<'a, R: RangeBounds<K> + 'a>(
        &'a self,
        range: R,
    ) -> impl DoubleEndedIterator<Item = &'a [(K, V)]> {
        let least = match range.start_bound() {
            Bound::Included(key) | Bound::Excluded(key) => self.page(key).0,
            Bound::Unbounded => None,
        };
        let pages = (least.map_or(Bound::Unbounded, Bound::Included), range.end_bound());
        let later =
            self.later.as_ref().map(|later| later.range((pages.0.cloned(), pages.1.cloned())));
        let later = later.into_iter().flatten().map(|(_, page)| page);
        let pages = least.is_none().then_some(&self.first).into_iter().chain(later);
        pages.map(move |page| cut(page, range.start_bound(), range.end_bound()))
    }

    pub fn range<'a, R: RangeBounds<K> + 'a>(
        &'a self,
        range: R,
    ) -> impl DoubleEndedIterator<Item = (&'a K, &'a V)> {
        self.slices(range).flatten().map(|(key, value)| (key, value))
    }

    pub fn count(&self, range: impl RangeBounds<K>) -> usize {
        self.slices(range).map(<[_]>::len).sum()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.range(..)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }
}

fn cut<'a, K: Ord, V>(mut page: &'a [(K, V)], start: Bound<&K>, end: Bound<&K>) -> &'a [(K, V)] {
    match start {
        Bound::Included(key) => page = &page[page.partition_point(|it| it.0 < *key)..],
        Bound::Excluded(key) => page = &page[page.partition_point(|it| it.0 <= *key)..],
        Bound::Unbounded => {}
    }
    match end {
        Bound::Unbounded => page,
        _ if page.last().is_none_or(|last| (Bound::Unbounded, end).contains(&&last.0)) => page,
        Bound::Included(key) => &page[..page.partition_point(|it| it.0 <= *key)],
        Bound::Excluded(key) => &page[..page.partition_point(|it| it.0 < *key)],
    }
}

/// How the entries fall into pages depends on their history, and means nothing.
impl<K: Ord + Clone, V: Clone + PartialEq> PartialEq for Paged<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.iter().eq(other.iter())
    }
}

impl<K: Ord + Clone, V: Clone + Eq> Eq for Paged<K, V> {}

impl<K: Ord + Clone + fmt::Debug, V: Clone + fmt::Debug> fmt::Debug for Paged<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn agrees_with_a_plain_map_and_leaves_its_copies_alone() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut plain = BTreeMap::from_iter((0..300).map(|it| (it * 2, 0)));
        let mut paged = Paged::from_ascending(plain.clone());
        let (first_plain, first_paged) = (plain.clone(), paged.clone());
        for step in 0..30_000 {
            // In turns it fills and drains, down to nothing.
            let (key, is_filling) = (random.random_range(0..700), step / 5000 % 2 == 0);
            if is_filling && random.random_bool(0.8) {
                paged.insert(key, step);
                plain.insert(key, step);
            } else {
                assert_eq!(paged.remove(&key), plain.remove(&key));
            }
            let low = random.random_range(0..700);
            let high = low + random.random_range(0..150);
            assert_eq!((paged.len(), paged.get(&low)), (plain.len(), plain.get(&low)));
            assert_eq!(paged.first_key(), plain.keys().next());
            assert_eq!(
                paged.key_from(Bound::Excluded(&low)),
                plain.range(low + 1..).next().map(|it| it.0)
            );
            assert_eq!(paged.count(low..high), plain.range(low..high).count());
            assert!(paged.range(low..=high).rev().eq(plain.range(low..=high).rev()));
        }
        assert!(paged.iter().eq(&plain) && first_paged.iter().eq(&first_plain));
    }
}
