//! The thread that logs when a budget passes its warning level, and when it is spent. What it has
//! said is a paper, so the next leader does not say it again.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::error::Error;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use duly_core::{BudgetLevel, BudgetUse, State, Time};
use duly_store::Paper;
use tokio::sync::watch;

use super::papers::Papers;
use super::stepper::Published;
use super::{lower_priority, now};

const PAPER: &str = "budgets";
const BETWEEN_LOOKS: Duration = Duration::from_secs(10);
/// It rests at least this many times as long as a look took.
const REST_FOR_WORK: u32 = 100;

/// The level of each budget that is not within its bounds, by its terms and its present period.
type Told = BTreeMap<String, u8>;

pub(super) struct Treasurer {
    /// Its other end is dropped with the term.
    pub term: Receiver<Infallible>,
    pub published: watch::Receiver<Published>,
    pub papers: Papers,
}

impl Treasurer {
    pub fn run(self) {
        lower_priority();
        let (mut rest, mut told, mut had_trouble) = (Duration::ZERO, None, false);
        while self.term.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
            let began = Instant::now();
            let trouble = self.look(&mut told).err();
            if let Some(cause) = trouble.as_ref().filter(|_| !had_trouble) {
                tracing::warn!("cannot keep a note of the budgets' warnings: {cause}");
            }
            had_trouble = trouble.is_some();
            rest = BETWEEN_LOOKS.max(began.elapsed() * REST_FOR_WORK);
        }
    }

    fn look(&self, told: &mut Option<Told>) -> Result<(), Box<dyn Error>> {
        let state = self.published.borrow().state.clone();
        if state.policy().economy.cost.budgets.is_empty() {
            return Ok(());
        }
        if told.is_none() {
            let paper = self.papers.read(PAPER)?.remove(PAPER).unwrap_or_default();
            *told = Some(serde_json::from_slice(&paper).unwrap_or_default());
        }
        let (told, now) = (told.get_or_insert_default(), now().max(state.now()));
        let (levels, news) = news(&state, now, told);
        let content = (levels != *told).then(|| serde_json::to_vec(&levels)).transpose()?;
        let paper = content.map(|it| Paper { name: PAPER.to_owned(), content: Some(it) });
        // A store that takes no writes must not keep the warning back.
        let filed = paper.map_or(Ok(()), |paper| self.papers.file(vec![paper]));
        *told = levels;
        for budget in news {
            let (account, words) = (&budget.budget.account, state.budget_words(&budget));
            let event = format!("budget_{}", budget.level().word());
            tracing::warn!(event, account, "{}", words.escape_debug());
        }
        Ok(filed?)
    }
}

/// How things stand, and the budgets that have passed a level since `told`.
fn news(state: &State, now: Time, told: &Told) -> (Told, Vec<BudgetUse>) {
    let (pricing, mut levels, mut news) = (&state.policy().economy.cost, Told::new(), Vec::new());
    for own in state.budgets(now).into_iter().filter(|it| it.level() > BudgetLevel::Within) {
        let (budget, level) = (&own.budget, own.level() as u8);
        let since = pricing.period_start(budget.period, now).map_or(0, Time::as_seconds);
        let key =
            format!("{} {since} {} {}", budget.period.name(), budget.amount.0, budget.account);
        let is_new = told.get(&key).is_none_or(|it| *it < level);
        levels.insert(key, level);
        news.extend(is_new.then_some(own));
    }
    (levels, news)
}

#[cfg(test)]
mod tests {
    use duly_core::{Fact, Policy, Span};

    use super::*;

    #[test]
    fn a_level_is_news_once_in_a_period_and_a_higher_one_is_news_again() {
        let text = "name = 'p'\nextends = 'easy'\n[cost]\nprice = [{ resource = 'cpu', per_hour = 1 }]\n\
            budget = [{ account = 'near', amount = 5, warn_at = '0%' }, \
            { account = 'spent', amount = 0 }, { account = 'fine', amount = 5 }]";
        let (mut state, policy) = (State::default(), Policy::parse(text).unwrap());
        state.apply(Time(0), &Fact::PolicyActivated(policy.into())).unwrap();
        let named = |days, told: &Told| -> Vec<String> {
            let (_, news) = news(&state, Time(0) + Span::days(days), told);
            news.into_iter().map(|it| it.budget.account).collect()
        };
        let (mut told, _) = news(&state, Time(0), &Told::new());
        assert_eq!(named(0, &Told::new()), ["near", "spent"]);
        assert!(named(30, &told).is_empty());
        assert_eq!(named(31, &told), ["near", "spent"]);
        told.values_mut().for_each(|level| *level = BudgetLevel::Warning as u8);
        assert_eq!(named(0, &told), ["spent"]);
    }
}
