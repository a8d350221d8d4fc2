//! One scrape's figures, and their way into Prometheus's text format.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::Timings;

type Labels = Vec<(&'static str, String)>;

#[derive(Debug, Default)]
pub(super) struct Sheet(Vec<Family>);

#[derive(Debug)]
pub(super) struct Family {
    name: String,
    help: String,
    kind: MetricType,
    samples: Vec<(Labels, Sample)>,
}

#[derive(Debug)]
enum Sample {
    Number(f64),
    /// Each bucket has its upper bound, and those in it alone.
    Histogram {
        sum: f64,
        count: u64,
        buckets: Vec<(f64, u64)>,
    },
}

impl Sheet {
    fn family(&mut self, name: &str, help: &str, kind: MetricType) -> &mut Family {
        let (name, help, last) = (format!("duly_{name}"), help.to_owned(), self.0.len());
        self.0.push(Family { name, help, kind, samples: Vec::new() });
        &mut self.0[last]
    }

    pub fn gauge(&mut self, name: &str, help: &str) -> &mut Family {
        self.family(name, help, MetricType::Gauge)
    }

    /// Its name gets `_total`.
    pub fn counter(&mut self, name: &str, help: &str) -> &mut Family {
        self.family(name, help, MetricType::Counter)
    }

    pub fn histogram(&mut self, name: &str, help: &str) -> &mut Family {
        self.family(name, help, MetricType::Histogram)
    }

    pub fn text(self) -> String {
        let (mut registry, mut text) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self));
        // Writing to a string cannot fail.
        _ = prometheus_text::encode(&mut text, &registry);
        text
    }
}

impl Family {
    fn push(&mut self, labels: &[(&'static str, &str)], sample: Sample) -> &mut Self {
        self.samples
            .push((labels.iter().map(|(key, it)| (*key, (*it).to_owned())).collect(), sample));
        self
    }

    pub fn put(&mut self, labels: &[(&'static str, &str)], value: f64) -> &mut Self {
        self.push(labels, Sample::Number(value))
    }

    pub fn count(&mut self, labels: &[(&'static str, &str)], value: u64) -> &mut Self {
        self.put(labels, value as f64)
    }

    pub fn buckets(
        &mut self,
        labels: &[(&'static str, &str)],
        (sum, count): (f64, u64),
        buckets: Vec<(f64, u64)>,
    ) {
        self.push(labels, Sample::Histogram { sum, count, buckets });
    }

    pub fn timings(&mut self, timings: &Timings) {
        let buckets = Timings::BOUNDS.into_iter().zip(timings.counts).collect();
        self.buckets(&[], (timings.sum.as_secs_f64(), timings.counts.iter().sum()), buckets);
    }
}

impl Collector for Sheet {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for Family { name, help, kind, samples } in &self.0 {
            let mut family = encoder.encode_descriptor(name, help, None, *kind)?;
            for (labels, sample) in samples {
                let mut line = family.encode_family(labels)?;
                match (sample, kind) {
                    (Sample::Histogram { sum, count, buckets }, _) => {
                        line.encode_histogram::<NoLabelSet>(*sum, *count, buckets, None)
                    }
                    (Sample::Number(value), MetricType::Counter) => {
                        line.encode_counter::<NoLabelSet, f64, f64>(value, None)
                    }
                    (Sample::Number(value), _) => line.encode_gauge(value),
                }?;
            }
        }
        Ok(())
    }
}
