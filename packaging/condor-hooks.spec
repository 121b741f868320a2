# Built by packaging/make-rpm, which defines package_version.
Name:           condor-hooks
Version:        %{package_version}
Release:        1%{?dist}
Summary:        Startd probes, job hooks and reports for HTCondor
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz
BuildArch:      noarch
BuildRequires:  make, python3 >= 3.9
Requires:       %{name}-worker = %{version}, %{name}-tools = %{version}
AutoReqProv:    no

# The hooks' first lines are chosen with care.
%undefine __brp_mangle_shebangs

%description
Brings both halves of condor-hooks, and the manual.

%package worker
Summary:        Startd probes and job hooks for HTCondor
# All in Enterprise Linux 9's BaseOS and AppStream.
Requires:       python3 >= 3.9, python3-psutil, bash, coreutils >= 8.30, findutils, util-linux
Suggests:       python3-prometheus_client
AutoReqProv:    no

%description worker
Publishes a worker's software and health, and puts each job's PID and true
peak memory into its ad. Installing it enables nothing.

%package tools
Summary:        Check, why, top, the report and autosize for HTCondor
Requires:       %{name}-worker = %{version}
# Some come from HTCondor's repository and from EPEL.
Recommends:     condor, python3-condor, python3-numpy, python3-prometheus_client, python3-rich
AutoReqProv:    no

%description tools
Finds mistakes before a job is submitted, explains jobs that wait or fail,
and corrects their requests.

%prep
%setup -q

%install
packaging/stage "$PWD/halves"
for half in worker tools; do
  mkdir -p %{buildroot}
  cp -a halves/$half/. %{buildroot}
  # The manual page may yet be compressed.
  find halves/$half -type f -printf '/%%P\n' -o -path '*/condor-hooks*' -printf '%%%%dir /%%P\n' | sed 's/[.]1$/.1*/' >$half.files
done

# Last of all, when the old version's files are gone.
%posttrans worker -f packaging/after-install

%posttrans tools -f packaging/after-install

%preun worker -f packaging/before-removal-of-worker

%preun tools -f packaging/before-removal-of-tools

%postun tools -f packaging/after-removal-of-tools

%files
%doc README.md CHANGELOG.md docs packaging/ansible packaging/prometheus

%files worker -f worker.files
%license LICENSE

%files tools -f tools.files
