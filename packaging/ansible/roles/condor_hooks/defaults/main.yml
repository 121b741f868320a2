# A .deb or .rpm on the controller, from `make deb` or `make rpm`. If empty, the package comes from your repositories.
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
