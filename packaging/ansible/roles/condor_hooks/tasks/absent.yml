- name: Remove the packages, which disable their snippets first
  ansible.builtin.package: {name: [condor-hooks, condor-hooks-tools, condor-hooks-worker], state: absent}

- name: Remove the settings
  ansible.builtin.file: {path: "{{ condor_hooks_config_dir }}/60-condor-hooks.conf", state: absent}
  notify: Reconfigure HTCondor
