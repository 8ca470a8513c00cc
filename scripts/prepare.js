// Builds the bundle when the package is packed, or installed from git.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';

// In a global install from git, npm passes --global on to the install that should bring the bundler.
if (!existsSync('node_modules/rolldown')) {
  const flags = ['--ignore-scripts', '--include=dev', '--global=false', '--location=project', '--prefix=.'];
  execFileSync(process.execPath, [process.env.npm_execpath, 'ci', ...flags], { stdio: ['ignore', 2, 2] });
}
execFileSync(process.execPath, ['scripts/build.js'], { stdio: ['ignore', 2, 2] });
