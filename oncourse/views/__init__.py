"""What people read of a run: its status, the re-entry brief, transcripts and exports."""
