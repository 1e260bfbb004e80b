//! An error's cause and hint. The caller that knows the place adds it.

pub type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub message: String,
    pub hint: Option<String>,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Hints at the nearest of `known`, or lists them when none is near and they are few.
    pub fn suggest<S: AsRef<str>>(self, typed: &str, known: impl IntoIterator<Item = S>) -> Self {
        let mut known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_string()).collect();
        known.sort();
        known.dedup();
        let distance = |name: &str| strsim::osa_distance(&typed.to_lowercase(), &name.to_lowercase());
        let length = typed.chars().count();
        match known.iter().min_by_key(|name| distance(name)) {
            Some(name) if distance(name) <= length.div_ceil(3).min(length.saturating_sub(1)) => {
                self.hint(format!("did you mean `{name}`?"))
            }
            Some(_) if known.len() <= 16 => self.hint(format!("the choices are `{}`", known.join("`, `"))),
            _ => self,
        }
    }

    pub fn within(mut self, context: impl std::fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

impl<T> From<Fault> for Result<T> {
    fn from(fault: Fault) -> Self {
        Err(fault)
    }
}

macro_rules! fault {
    ($($format:tt)*) => { $crate::base::Fault::new(format!($($format)*)) };
}
pub(crate) use fault;
