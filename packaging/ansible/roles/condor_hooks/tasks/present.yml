- name: Install from the repositories
  ansible.builtin.package: {name: condor-hooks}
  when: condor_hooks_package_file == ""

- name: Install from a file
  when: condor_hooks_package_file != ""
  vars:
    copy: /var/cache/{{ condor_hooks_package_file | basename }}
  block:
    - name: Copy the package
      ansible.builtin.copy: {src: "{{ condor_hooks_package_file }}", dest: "{{ copy }}", mode: "0644"}
    - name: Install the .deb
      ansible.builtin.apt: {deb: "{{ copy }}"}
      when: copy is search('[.]deb$')
    - name: Install the RPM
      ansible.builtin.dnf: {name: "{{ copy }}", disable_gpg_check: true}
      when: copy is search('[.]rpm$')

- name: Write the settings
  ansible.builtin.template:
    src: settings.j2
    dest: "{{ condor_hooks_config_dir }}/60-condor-hooks.conf"
    mode: "0644"
  notify: Reconfigure HTCondor

- name: Enable these snippets, and no others
  ansible.builtin.command:
    argv: "{{ ['condor-hooks', 'enable', '--only'] + condor_hooks_snippets }}"
  register: condor_hooks_enabled
  changed_when: "'condor_reconfig' in condor_hooks_enabled.stdout"
  notify: Reconfigure HTCondor

- name: Note that the schedd must read its cron jobs
  ansible.builtin.debug: {msg: Running jobs carry on.}
  when: "'condor_restart' in condor_hooks_enabled.stdout | default('')"
  changed_when: true
  notify: Restart the schedd

- name: Apply the changes
  ansible.builtin.meta: flush_handlers

- name: Run doctor, until the probes have reported
  ansible.builtin.command: condor-hooks doctor
  register: condor_hooks_doctor
  changed_when: false
  failed_when: condor_hooks_doctor.rc > condor_hooks_doctor_allows
  until: condor_hooks_doctor.rc <= condor_hooks_doctor_allows
  retries: 70  # HTCondor 23 tells the collector only every five minutes
  delay: 5
  when: not ansible_check_mode
