"""Files, the queue and event logs, as blocks of ads in old ClassAd syntax."""
