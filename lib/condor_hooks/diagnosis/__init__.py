"""Why jobs wait, stop or fail, and what they should request: the one diagnosis behind `why`, `top` and the report."""
