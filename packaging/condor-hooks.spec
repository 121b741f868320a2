# Built by packaging/make-rpm, which defines package_version.
Name:           condor-hooks
Version:        %{package_version}
Release:        1%{?dist}
Summary:        Startd probes, job hooks and reports for HTCondor
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz
BuildArch:      noarch
BuildRequires:  make, python3 >= 3.9
# All in Enterprise Linux 9's BaseOS and AppStream. The rest come from HTCondor's repository and from EPEL.
Requires:       python3 >= 3.9, python3-psutil, bash, coreutils >= 8.30, findutils, util-linux
Recommends:     condor, python3-condor, python3-numpy, python3-prometheus_client, python3-rich
AutoReqProv:    no

# The hooks' first lines are chosen with care.
%undefine __brp_mangle_shebangs

%description
Publishes a worker's software and health, puts each job's PID and true peak
memory into its ad, and suggests memory requests from the history.
Installing it enables nothing: see `condor-hooks list`.

%prep
%setup -q

%install
packaging/stage %{buildroot}

# Last of all, when the old version's files are gone.
%posttrans -f packaging/after-install

%preun -f packaging/before-removal

%files
%license LICENSE
%doc README.md CHANGELOG.md docs packaging/ansible packaging/prometheus
/usr/bin/condor-hooks
/usr/lib/condor-hooks
/usr/libexec/condor/*
/usr/share/bash-completion/completions/condor-hooks
/usr/share/condor-hooks
/usr/share/man/man1/condor-hooks.1*
