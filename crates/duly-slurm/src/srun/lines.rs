//! Keeping one task's lines whole, and labelling them.

/// A longer line is passed on in pieces.
const MAX_HELD_BYTES: usize = 64 << 10;

/// One stream of one task.
#[derive(Debug)]
pub struct Lines {
    label: String,
    is_buffered: bool,
    /// The start of a line whose end has not come.
    held: Vec<u8>,
    /// Part of the present line has been passed on.
    is_midline: bool,
}

impl Lines {
    /// `label` is the task's number, and how many tasks there are.
    pub fn new(label: Option<(u32, u32)>, is_buffered: bool) -> Self {
        let label = label.map_or(String::new(), |(rank, tasks)| {
            let width = tasks.saturating_sub(1).to_string().len();
            format!("{rank:width$}: ")
        });
        Self { label, is_buffered, held: Vec::new(), is_midline: false }
    }

    /// Takes what the task wrote, and gives what is ready to be shown.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        // A carriage return ends a line too, or a progress bar would never be seen.
        let whole = bytes.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')).map(|at| at + 1);
        let is_too_long = self.held.len() + bytes.len() > MAX_HELD_BYTES;
        let ready = match whole {
            _ if !self.is_buffered => bytes.len(),
            Some(whole) => whole,
            None if is_too_long => bytes.len(),
            None => {
                self.held.extend(bytes);
                return Vec::new();
            }
        };
        let mut text = std::mem::replace(&mut self.held, bytes[ready..].to_vec());
        text.extend(&bytes[..ready]);
        self.labelled(text)
    }

    /// What is left at the stream's end. A labelled line always gets its line end.
    pub fn finish(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        let mut text = self.labelled(held);
        text.extend(std::mem::take(&mut self.is_midline).then_some(b'\n'));
        text
    }

    fn labelled(&mut self, text: Vec<u8>) -> Vec<u8> {
        if self.label.is_empty() {
            return text;
        }
        let mut shown = Vec::with_capacity(text.len() + self.label.len());
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            if !self.is_midline {
                shown.extend(self.label.bytes());
            }
            shown.extend(line);
            self.is_midline = !line.ends_with(b"\n");
        }
        shown
    }
}
