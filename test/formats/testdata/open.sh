# Unpacks the archive $1, and uses all that store.sh put there, as after a reboot.
tar --extract --xattrs --xattrs-include='user.*' --file "$1"
shows() { pattern=$1; shift; "$@" >/mnt/output; grep -- "$pattern" /mnt/output; }
cd app

shows outside dabs recipe trusted
shows built dabs images
grep far.invalid ~/.dabs/config.json
dabs restore binned
for place in kept binned copy-box; do
	dabs land $place --yes
done
cat kept kept-loose binned binned-loose from-copy

shows KEY dim ci secret list acme
shows checked dim ci log acme 1
shows 'Looks right' dim review show acme 1
dim review merge acme 1
shows 'approve' dim project log acme
dim workspace start kept
shows 'kept--' dim exec kept -- dim external-url list
dim workspace restore binned
for workspace in kept binned; do
	dim exec $workspace -- sh -c "cat loose ~/note $workspace-pushed && git fetch"
done
dim exec kept -- git push origin :topic
