//! The transport between the threads of one process.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::transport::{Message, Transport};

/// How long a shard spins for a message before it sleeps. Waking takes as long as a small step.
const LINGER: Duration = Duration::from_micros(500);

#[derive(Default)]
struct Inbox {
    messages: Mutex<VecDeque<Message>>,
    arrival: Condvar,
}

pub(super) struct Mailbox {
    own: usize,
    inboxes: Arc<[Inbox]>,
}

impl Inbox {
    fn lock(&self) -> MutexGuard<'_, VecDeque<Message>> {
        self.messages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Mailbox {
    pub fn for_each_of(count: usize) -> Vec<Mailbox> {
        let inboxes: Arc<[Inbox]> = (0..count).map(|_| Inbox::default()).collect();
        (0..count).map(|own| Mailbox { own, inboxes: inboxes.clone() }).collect()
    }
}

impl Transport for Mailbox {
    fn send(&self, messages: Vec<Message>, meanwhile: &mut dyn FnMut()) {
        for (to, bytes) in messages {
            self.inboxes[to].lock().push_back((self.own, bytes));
            self.inboxes[to].arrival.notify_one();
        }
        meanwhile();
    }

    fn receive(&self, from: Option<usize>) -> Message {
        let inbox = &self.inboxes[self.own];
        let since = Instant::now();
        loop {
            let mut messages = inbox.lock();
            let position = messages.iter().position(|(sender, _)| from.is_none_or(|from| from == *sender));
            if let Some(message) = position.and_then(|position| messages.remove(position)) {
                return message;
            } else if since.elapsed() < LINGER {
                drop(messages);
                std::thread::yield_now();
            } else {
                drop(inbox.arrival.wait(messages));
            }
        }
    }
}
