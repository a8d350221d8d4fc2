//! Lining up two lists, to tell what they share from what each has alone.

/// Beyond so many pairs, the parts that differ count as having nothing in common.
const MOST_PAIRS: usize = 4_000_000;

#[derive(Debug, PartialEq, Eq)]
pub enum Aligned<'a, T> {
    Both(&'a T),
    Old(&'a T),
    New(&'a T),
}

/// By a longest common subsequence, so each list keeps its order.
pub fn align<'a, T: PartialEq>(old: &'a [T], new: &'a [T]) -> Vec<Aligned<'a, T>> {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let ends = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = ends.take_while(|(a, b)| a == b).count();
    let (olds, news) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);

    let mut all: Vec<_> = old[..head].iter().map(Aligned::Both).collect();
    let (mut row, mut column) = (0, 0);
    if olds.len().saturating_mul(news.len()) <= MOST_PAIRS {
        let shared = shared_from(olds, news);
        while row < olds.len() && column < news.len() {
            if olds[row] == news[column] {
                all.push(Aligned::Both(&olds[row]));
                (row, column) = (row + 1, column + 1);
            } else if shared[row + 1][column] >= shared[row][column + 1] {
                all.push(Aligned::Old(&olds[row]));
                row += 1;
            } else {
                all.push(Aligned::New(&news[column]));
                column += 1;
            }
        }
    }
    all.extend(olds[row..].iter().map(Aligned::Old));
    all.extend(news[column..].iter().map(Aligned::New));
    all.extend(old[old.len() - tail..].iter().map(Aligned::Both));
    all
}

/// For each two positions, how much the lists share from there on.
fn shared_from<T: PartialEq>(old: &[T], new: &[T]) -> Vec<Vec<u32>> {
    let mut shared = vec![vec![0; new.len() + 1]; old.len() + 1];
    for (row, one) in old.iter().enumerate().rev() {
        for (column, other) in new.iter().enumerate().rev() {
            shared[row][column] = match one == other {
                true => shared[row + 1][column + 1] + 1,
                false => shared[row + 1][column].max(shared[row][column + 1]),
            };
        }
    }
    shared
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_list_keeps_its_order() {
        let spelled = |old: &str, new: &str| -> String {
            let word = |it| match it {
                Aligned::Both(&it) => format!("{}", char::from(it)),
                Aligned::Old(&it) => format!("-{}", char::from(it)),
                Aligned::New(&it) => format!("+{}", char::from(it)),
            };
            align(old.as_bytes(), new.as_bytes()).into_iter().map(word).collect()
        };
        assert_eq!(spelled("abcde", "axcye"), "a-b+xc-d+ye");
        assert_eq!(spelled("ab", "ba"), "-ab+a");
        assert_eq!(spelled("aa", "a"), "a-a");
        assert_eq!(spelled("", "a"), "+a");
    }
}
