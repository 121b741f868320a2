- name: Bring condor-hooks to its state
  ansible.builtin.include_tasks: "{{ condor_hooks_state }}.yml"
