pub(crate) struct Builder;
