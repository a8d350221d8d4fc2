use duly_core::*;
use duly_store::mention::Topic;

use crate::fixture::*;
use crate::sample_promises::promise;

fn forecasts(jobs: impl Iterator<Item = u64>) -> Fact {
    let (at, cause) = (Time(0), ForecastCause::Arrivals);
    let forecast = Forecast { at, p50: at, p90: at, raw_wait: Span::ZERO, cause };
    Fact::Forecasted(jobs.map(|job| (JobId(job), forecast)).collect())
}

fn found(site: &Site, jobs: &[u64], topics: &[Topic], length: u64) -> Vec<u64> {
    let subjects: Vec<_> = jobs.iter().map(|job| Subject::Job(JobId(*job))).collect();
    let (history, mut found) = (site.history(), Vec::new());
    history.each_about(&subjects, topics, length, |seq, _| found.push(seq)).unwrap();
    found
}

fn a_fact_about_many_jobs_adds_few_rows_and_is_found_for_just_those(engine: Engine) {
    let mut site = Site::on(engine);
    site.submit(639);
    let before = site.count("mentions");
    site.commit(vec![forecasts((1..640).step_by(2)), forecasts([64].into_iter())]);
    assert_eq!(site.count("mentions") - before, 11);

    let all = [Topic::Course, Topic::Slot, Topic::Forecast];
    assert_eq!(found(&site, &[63], &all, site.length), [66, 643]);
    assert_eq!(found(&site, &[64], &all, site.length), [67, 644]);
    assert_eq!(found(&site, &[64], &all, 643), [67]);
    assert_eq!(found(&site, &[1, 3, 600], &all, site.length), [4, 6, 603, 643]);
    assert_eq!(found(&site, &[63], &[Topic::Course], site.length), [66]);
    assert_eq!(found(&site, &[640], &all, site.length), [0_u64; 0]);
}

fn of_very_many_forecasts_the_first_and_the_last_are_found(engine: Engine) {
    let mut site = Site::on(engine);
    site.submit(1);
    site.commit(vec![forecasts([1].into_iter()); 700]);
    let wanted: Vec<_> = (5..105).chain(305..705).collect();
    assert_eq!(found(&site, &[1], &[Topic::Forecast], site.length), wanted);
}

fn promises_are_found_by_time(engine: Engine) {
    let mut site = Site::on(engine);
    site.submit(2);
    let promised = |job, by| {
        let promise = Promise { by: Time(by), ..*promise(PromiseKind::External, Basis::Asked) };
        Fact::Promised { job: JobId(job), promise: Box::new(promise) }
    };
    site.commit(vec![promised(1, 10), promised(1, 20), promised(1, 20), promised(2, 30)]);
    let history = site.history();
    let within = |since, until, length| history.promised(Time(since), Time(until), length).unwrap();
    let [one, two] = [1, 2].map(|job| Subject::Job(JobId(job)));
    assert_eq!(within(0, 31, site.length), [one.clone(), two.clone()]);
    assert_eq!(within(20, 30, site.length), [one]);
    assert_eq!(within(21, 99, site.length), [two]);
    assert_eq!(within(21, 99, site.length - 1), []);
}

on_both_engines!(
    a_fact_about_many_jobs_adds_few_rows_and_is_found_for_just_those,
    of_very_many_forecasts_the_first_and_the_last_are_found,
    promises_are_found_by_time,
);
