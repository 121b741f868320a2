- name: Remove the package, which disables its snippets first
  ansible.builtin.package: {name: condor-hooks, state: absent}

- name: Remove the settings
  ansible.builtin.file: {path: "{{ condor_hooks_config_dir }}/60-condor-hooks.conf", state: absent}
  notify: Reconfigure HTCondor
