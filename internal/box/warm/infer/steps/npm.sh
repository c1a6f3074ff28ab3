need node npm
run npm ci --prefer-offline --no-audit --no-fund --no-update-notifier
hide node_modules
