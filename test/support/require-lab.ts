// Outside the lab these tests would write to whatever cluster the machine's kubeconfig names.
if (!process.env.LOCKSTEP_LAB) throw new Error('These tests run only in the lab: use `npm run test:real`.');
