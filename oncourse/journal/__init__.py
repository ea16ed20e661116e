"""The journal: tool calls, effects, pauses, retries, the budget and traces."""
