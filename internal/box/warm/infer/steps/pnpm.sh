throughCorepack pnpm
# It would ask before it replaces a node_modules that another version made.
run $manager install --frozen-lockfile --prefer-offline --config.confirm-modules-purge=false --config.update-notifier=false
hide node_modules
