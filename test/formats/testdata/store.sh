# Stores one of everything, and packs it into the archive $1. open.sh reads it.
mkdir home app outside
git config --global user.name Tester
git config --global user.email tester@example.org
git config --global init.templateDir ''
git config --global init.defaultBranch main
cd app
git init -q
mkdir -p .gitea/workflows
cat >.gitea/workflows/check.yml <<'END'
on: [pull_request]
jobs: {check: {runs-on: dim, steps: [{run: echo checked}]}}
END
cat >dabs.yaml <<'END'
recipes:
  trusted: {image: shell, command: [cat, /outside/note], sources: [{mount: /mnt/outside, path: /outside, ro: true}]}
  built: {image: {dockerfile: Dockerfile}, command: [/usr/bin/true]}
END
printf 'FROM scratch\nCOPY dabs.yaml /copied\n' >Dockerfile
git add . && git commit -qm Start

echo outside >../outside/note
dabs trust
dabs build built
dabs servers add far far.invalid
for place in kept binned; do
	dabs recipe wt --name $place
	dabs recipe wtbox --worktree $place --no-command --name $place-box
	dabs exec $place-box "echo $place >$place && git add . && git commit -qm $place && echo loose >$place-loose"
done
dabs rm binned -y --force
dabs recipe scratchbox --no-command --name copy-box
dabs exec copy-box 'echo copy >from-copy'

export DIM_GITEA_PORT=3300
dim project create acme --root app --url . --ref main --protect main
dim ci runner enable acme
echo hush | dim ci secret set acme KEY
for workspace in kept binned; do
	dim workspace create acme $workspace
	dim exec $workspace -- sh -c "echo pushed >$workspace-pushed && git add . && git commit -qm pushed && echo loose >loose && echo home >~/note"
done
dim exec kept -- git push -o review origin HEAD:topic
dim ci log acme last -f
dim review comment acme 1 'Looks right'
dim review diff acme 1
dim review approve acme 1
dim exec kept -- dim external-url request --port 8000
dim workspace discard binned --yes
dim controller stop

cd /mnt
# An entry of the trash is dated by its name. This date, in 2085, keeps it from expiring.
for entry in home/.dabs/trash/*@* home/.local/state/dim/*trash/*@*; do
	mv "$entry" "${entry%@*}@zzzzzzzzzz"
done
tar --create --gzip --xattrs --owner=0 --group=0 --numeric-owner --exclude='*.sock' --file "$1" home app outside
