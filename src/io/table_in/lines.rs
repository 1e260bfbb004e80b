//! The line of each row of a table, in less memory than a number for each.

/// Evenly spaced lines. A file within the limit on its size has fewer lines than these types can count.
#[derive(Clone, Copy)]
struct Run {
    first: u32,
    step: i32,
    count: u32,
}

impl Run {
    fn line(self, at: u32) -> i64 {
        i64::from(self.first) + i64::from(self.step) * i64::from(at)
    }
}

#[derive(Clone, Default)]
pub struct Lines {
    runs: Vec<Run>,
    count: usize,
}

impl Lines {
    pub(super) fn push(&mut self, line: usize) {
        self.count += 1;
        if let Some(run) = self.runs.last_mut() {
            if run.count == 1 {
                run.step = (line as i64 - i64::from(run.first)) as i32;
            }
            if run.line(run.count) == line as i64 {
                run.count += 1;
                return;
            }
        }
        self.runs.push(Run { first: line as u32, step: 0, count: 1 });
    }

    pub fn count(&self) -> usize {
        self.count
    }
}

impl<'a> IntoIterator for &'a Lines {
    type Item = usize;
    type IntoIter = Box<dyn Iterator<Item = usize> + 'a>;

    fn into_iter(self) -> Self::IntoIter {
        Box::new(self.runs.iter().flat_map(|&run| (0..run.count).map(move |at| run.line(at) as usize)))
    }
}
