# `worker` installs only what runs on a worker.
condor_hooks_half: both
# The .deb or .rpm of condor-hooks on the controller, with those of its halves beside it, as `make deb` or `make rpm`
# leaves them. If empty, the packages come from your repositories.
condor_hooks_package_file: ""
# Exactly these are enabled, with what they need. Those that `condor-hooks enable` wrote before are disabled.
condor_hooks_snippets: [has_numpy, job-usage]
# HTCondor macros, such as {CONDOR_HOOKS_HEALTH_MOUNTS: "/home, /data"}.
condor_hooks_settings: {}
condor_hooks_config_dir: /etc/condor/config.d
# `absent` disables everything and removes the package. Running jobs carry on.
condor_hooks_state: present
# The worst exit status of `condor-hooks doctor` that passes: 0, or 1 to allow warnings.
condor_hooks_doctor_allows: 1
