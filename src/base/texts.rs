//! A list of texts that takes little more memory than its characters.

/// Ends each text. UTF-8 never has this byte.
const END: u8 = 0xff;
/// The start of every so many texts is kept, since a start for each would outweigh short cells.
const STRIDE: usize = 16;

#[derive(Clone, Default)]
pub struct Texts {
    bytes: Vec<u8>,
    starts: Vec<usize>,
    count: usize,
}

fn as_text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).expect("it was pushed as text")
}

impl Texts {
    pub fn push(&mut self, text: &str) {
        if self.count.is_multiple_of(STRIDE) {
            self.starts.push(self.bytes.len());
        }
        self.bytes.extend_from_slice(text.as_bytes());
        self.bytes.push(END);
        self.count += 1;
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.bytes.split(|&byte| byte == END).take(self.count).map(as_text)
    }
}

impl std::ops::Index<usize> for Texts {
    type Output = str;

    fn index(&self, at: usize) -> &str {
        assert!(at < self.count, "there is no text {at}");
        let mut following = self.bytes[self.starts[at / STRIDE]..].split(|&byte| byte == END);
        as_text(following.nth(at % STRIDE).unwrap_or_default())
    }
}

impl<S: AsRef<str>> FromIterator<S> for Texts {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let mut texts = Self::default();
        for item in items {
            texts.push(item.as_ref());
        }
        texts
    }
}
