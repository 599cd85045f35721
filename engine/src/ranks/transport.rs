//! What carries messages between shards.

/// Some bytes, and the shard that they are for or from.
pub(crate) type Message = (usize, Vec<u8>);

/// Carries messages. Those from one shard to another arrive in order.
pub(crate) trait Transport: Send + Sync {
    /// Sends the messages, and calls `meanwhile` while they are in flight. It may block until they have been received.
    fn send(&self, messages: Vec<Message>, meanwhile: &mut dyn FnMut());

    /// Waits for the next message of that shard, or of any.
    fn receive(&self, from: Option<usize>) -> Message;
}
