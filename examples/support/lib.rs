//! What the examples share: arguments, progress bars and exit statuses.
