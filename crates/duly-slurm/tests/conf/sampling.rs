//! `JobAcctGatherFrequency`.

use duly_core::Span;

use crate::try_read;

fn interval(value: &str) -> Result<Option<Span>, String> {
    let conf = try_read(&format!("SMALL\nJobAcctGatherFrequency={value}\n"));
    conf.map(|it| it.cluster.settings.on_nodes.sampling.interval).map_err(|it| it.cause)
}

#[test]
fn the_interval_is_that_of_tasks_and_may_have_a_fraction() {
    let values = ["30", "energy=5,Task=0.25", "network=60", "task=0"];
    let expected = [Some(30_000), Some(250), Some(10_000), None];
    assert_eq!(values.map(interval), expected.map(|it| Ok(it.map(Span))));
    for (value, cause) in [("2m", "number of seconds"), ("0.001", "50 ms"), ("disk=1", "not task")]
    {
        assert!(interval(value).unwrap_err().contains(cause), "{value}");
    }
}
