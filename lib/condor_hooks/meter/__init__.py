"""Code that runs beside every job. It imports little, and nothing in it may harm the job."""
