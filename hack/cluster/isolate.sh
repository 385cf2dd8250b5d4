# Sourced by boot.sh in fresh namespaces: keeps what Kubernetes changes away from the machine.

hostname "$NODE_NAME"

mount -t tmpfs tmpfs /run
mkdir /run/cluster lib containers cloud
mount --bind . /run/cluster
mount --bind lib /var/lib
mount --bind containers /var/log

# Loop devices are machine-wide, but /dev/disk must not be: so /dev is our own, with nodes made ahead.
cp -a /dev/{null,zero,full,random,urandom,tty,kmsg,loop-control,fd,stdin,stdout,stderr} dev/
for number in {0..255}; do mknod "dev/loop$number" b 7 "$number"; done
mkdir dev/pts dev/shm
ln -s pts/ptmx dev/ptmx
mount --bind dev /dev
mount -t devpts -o newinstance,ptmxmode=0666 devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm

# kubelet insists on these machine-wide settings, so it is shown files that already hold them.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

# Mounted afresh, each cgroup hierarchy has our own cgroup as its root.
cgroup_type=$(stat -fc %T /sys/fs/cgroup)
umount -l /sys
mount -t sysfs sysfs /sys
if [ "$cgroup_type" = cgroup2fs ]; then
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  mkdir /sys/fs/cgroup/init
  echo $$ >/sys/fs/cgroup/init/cgroup.procs
  sed 's/\</+/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
else
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for controllers in $(cut -d: -f2 /proc/self/cgroup); do
    mkdir "/sys/fs/cgroup/${controllers#name=}"
    mount -t cgroup -o "${controllers/name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
  done
fi

# The node plugin's mounts must reach kubelet. They go no further: unshare cut the ties to the machine.
mount --make-rshared /

# There is no route out. Pods reach the node and the API service at these addresses.
ip link set lo up
ip address add "$NODE_IP/32" dev lo
ip address add "$API_IP/32" dev lo
