//! A leader that no node reaches cannot tell whose fault that is. So the lead goes round the
//! controllers until one of them is reached.

use std::time::Duration;

use duly_core::{NodeId, Span, State};
use duly_store::Paper;
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use super::papers::Papers;
use super::stepper::Published;
use super::tenure::Tenure;

/// How many leaders in a row have given way. A cluster that has never had a node lacks this paper,
/// so the lead stays where its administrator is at work.
const TURNS: &str = "lead/turns";
/// A quick turn, at least and at most.
const QUICK: (Span, Span) = (Span::seconds(5), Span::seconds(30));
const QUICK_TURNS_IN_A_SLOW_ONE: i64 = 4;
const BETWEEN_LOOKS: Span = Span(500);

/// Ready once every node is lost and has stayed so, and it is a standby's turn to try.
pub(super) async fn await_end_of_turn(
    tenure: &Tenure,
    published: watch::Receiver<Published>,
    papers: Papers,
) {
    if !tenure.has_rivals() {
        return std::future::pending().await;
    }
    let pause = || tokio::time::sleep(Duration::from_millis(BETWEEN_LOOKS.0.unsigned_abs()));
    let mut turns = loop {
        let papers = papers.clone();
        if let Ok(Ok(found)) = spawn_blocking(move || papers.read(TURNS)).await {
            let count = |bytes: &Vec<u8>| bytes[..].try_into().map_or(0, u32::from_le_bytes);
            break found.get(TURNS).map(count);
        }
        pause().await;
    };
    // Looks are counted, so that time spent paused is not.
    let mut alone_for = Span::ZERO;
    loop {
        pause().await;
        let Published { state, is_in_doubt, .. } = published.borrow().clone();
        let (has_nodes, is_sure) =
            (nodes(&state).any(|it| state.is_ready(it)), !is_in_doubt && tenure.is_sure());
        if has_nodes && is_sure && turns != Some(0) && file(&papers, 0).await {
            turns = Some(0);
        }
        let Some(turns) = turns.filter(|_| is_sure && !has_nodes) else {
            alone_for = Span::ZERO;
            continue;
        };
        alone_for = alone_for + BETWEEN_LOOKS;
        let (rivals, silence) = (tenure.rivals(), state.cluster().settings.on_nodes.health.silence);
        let is_settled = state.running_jobs().next().is_none()
            && nodes(&state).all(|it| state.closure(it).is_some());
        if rivals.has_standby_elsewhere
            && alone_for >= length_of_turn(silence, turns, rivals.addresses.len(), is_settled)
        {
            file(&papers, turns.saturating_add(1)).await;
            return;
        }
    }
}

/// Each leader counts a silence anew, so no job is given up in a quick turn. Those last until all
/// the controllers together have seen a whole silence. The next leader stays until it has set the
/// nodes down, and so `is_settled`.
fn length_of_turn(silence: Option<Span>, turns: u32, rivals: usize, is_settled: bool) -> Span {
    let quick = silence.map_or(QUICK.1, |it| Span(it.0 / 2).clamp(QUICK.0, QUICK.1));
    let (silence, slow) = (silence.unwrap_or_default(), Span(quick.0 * QUICK_TURNS_IN_A_SLOW_ONE));
    if i64::from(turns) <= silence.0 / quick.0 + rivals as i64 {
        quick
    } else if is_settled {
        slow
    } else {
        silence + slow
    }
}

fn nodes(state: &State) -> impl Iterator<Item = NodeId> {
    (0..).map(NodeId).take(state.cluster().nodes.len())
}

/// Returns whether it is on disk.
async fn file(papers: &Papers, turns: u32) -> bool {
    let paper = Paper { name: TURNS.into(), content: Some(turns.to_le_bytes().into()) };
    let papers = papers.clone();
    matches!(spawn_blocking(move || papers.file(vec![paper])).await, Ok(Ok(())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_are_quick_for_a_whole_silence_and_then_one_outlasts_it() {
        let seconds = |silence: Option<i64>, turns, is_settled| {
            length_of_turn(silence.map(Span::seconds), turns, 1, is_settled).as_seconds()
        };
        assert_eq!([0, 11, 12].map(|turns| seconds(Some(300), turns, false)), [30, 30, 420]);
        assert_eq!([0, 3, 4].map(|turns| seconds(Some(14), turns, false)), [7, 7, 42]);
        assert_eq!([11, 12, u32::MAX].map(|turns| seconds(Some(300), turns, true)), [30, 120, 120]);
        assert_eq!([0, 1, 2].map(|turns| seconds(None, turns, false)), [30, 30, 120]);
    }
}
