// Spends CPU time as 1:2:7 in three functions that V8 compiles.
const seconds = () => process.cpuUsage().user / 1e6;
let sum = 0;

function one() {
  for (let i = 0; i < 1e6; i++) sum = (sum * 3 + i) % 1009;
}

function two() {
  for (let i = 0; i < 1e6; i++) sum = (sum * 5 + i) % 1013;
}

function seven() {
  for (let i = 0; i < 1e6; i++) sum = (sum * 7 + i) % 1019;
}

function spend(time, work) {
  for (const end = seconds() + time; seconds() < end; ) work();
}

spend(0.3, one);
spend(0.6, two);
spend(2.1, seven);
