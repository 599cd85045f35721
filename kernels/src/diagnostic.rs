//! Messages that quote the source.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer};

use crate::source::{Location, Sources, Span};

/// An error or a warning: the cause, the source locations that it concerns, and what to do.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub message: String,
    pub is_warning: bool,
    /// Locations, each with a label that may be empty. The first is that of the cause.
    pub labels: Vec<(Location, String)>,
    pub notes: Vec<String>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), is_warning: false, labels: Vec::new(), notes: Vec::new(), help: None }
    }

    pub fn warning(message: impl Into<String>) -> Diagnostic {
        Diagnostic { is_warning: true, ..Diagnostic::error(message) }
    }

    pub fn at(self, location: Location) -> Diagnostic {
        self.label(location, "")
    }

    pub fn label(mut self, location: Location, label: impl Into<String>) -> Diagnostic {
        self.labels.push((location, label.into()));
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Diagnostic {
        self.notes.push(note.into());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Diagnostic {
        self.help = Some(help.into());
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = if self.is_warning { Level::WARNING } else { Level::ERROR };
        let mut group = Group::with_title(level.primary_title(&self.message));
        let mut kind = AnnotationKind::Primary;
        for labels in self.labels.chunk_by(|a, b| a.0.source == b.0.source) {
            let source = &labels[0].0.source;
            let mut quote =
                annotate_snippets::Snippet::source(&source.text).path(&source.path).line_start(source.first_line);
            for (location, label) in labels {
                let label = Some(label.as_str()).filter(|label| !label.is_empty());
                quote = quote.annotation(kind.span(location.range.clone()).label(label));
                kind = AnnotationKind::Context;
            }
            group = group.element(quote);
        }
        let notes = self.notes.iter().map(|note| Level::NOTE.message(note));
        let group = group.elements(notes).elements(self.help.iter().map(|help| Level::HELP.message(help)));
        f.write_str(&Renderer::plain().render(&[group]))
    }
}

impl std::error::Error for Diagnostic {}

/// The known name that `name` most likely misspells.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower = name.to_lowercase();
    let allowed = (name.chars().count() / 3).max(1);
    known
        .into_iter()
        .filter(|candidate| *candidate != name && candidate.len().abs_diff(name.len()) <= allowed * 4)
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// An error inside the compiler, whose locations are still spans.
#[derive(Clone, Debug)]
pub(crate) struct Error(Box<Unlocated>);

#[derive(Clone, Debug)]
struct Unlocated {
    diagnostic: Diagnostic,
    labels: Vec<(Span, String)>,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(span: Span, message: impl Into<String>) -> Error {
        Error(Box::new(Unlocated { diagnostic: Diagnostic::error(message), labels: vec![(span, String::new())] }))
    }

    pub fn label(mut self, span: Span, label: impl Into<String>) -> Error {
        self.0.labels.push((span, label.into()));
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Error {
        self.0.diagnostic.notes.push(note.into());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Error {
        self.0.diagnostic.help = Some(help.into());
        self
    }

    /// Offers the nearest of the known names, if one is near.
    pub fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
        match nearest(name, known) {
            Some(near) => self.help(format!("did you mean `{near}`?")),
            None => self,
        }
    }

    /// Resolves the spans. Those inside the built-ins are left out, so that the user's own call comes first.
    pub fn locate(self, sources: &Sources) -> Diagnostic {
        const MOST_LABELS: usize = 6;
        let Unlocated { mut diagnostic, mut labels } = *self.0;
        if labels.iter().any(|(span, _)| !sources.is_builtin(*span)) {
            labels.retain(|(span, _)| !sources.is_builtin(*span));
        }
        labels.dedup_by_key(|(span, _)| *span);
        let located = labels.into_iter().take(MOST_LABELS).map(|(span, label)| (sources.locate(span), label));
        diagnostic.labels = located.collect();
        diagnostic
    }
}
