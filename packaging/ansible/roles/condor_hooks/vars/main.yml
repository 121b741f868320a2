condor_hooks_packages: >-
  {{ ['condor-hooks-worker'] + ([] if condor_hooks_half == 'worker' else ['condor-hooks-tools', 'condor-hooks']) }}
# What follows the package's name in a file's name, such as _1.2.0_all.deb.
condor_hooks_ending: "{{ condor_hooks_package_file | basename | regex_replace('^condor-hooks(-worker|-tools)?', '') }}"
condor_hooks_files: "{{ condor_hooks_packages | product([condor_hooks_ending]) | map('join') | list }}"
