"""Whatever is not deterministic: model calls, tool calls, effects and pauses, all journaled."""
