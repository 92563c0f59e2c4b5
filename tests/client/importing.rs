//! Importing again, and what an import publishes, hides or leaves out.
