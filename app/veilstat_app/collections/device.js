// Veilstat's device for browsers: it randomizes a person's record in the page, and sends only the report.
//
// It does not trust the collector. A task names sizes and an epsilon, and every probability is computed here. The
// epsilon is debited from a cap that the page sets, before anything is sent. A ticket is randomized once, and a retry
// sends the same report. What the record holds never decides whether, or what shape of, a report is sent.
//
//   <script src="device.js" integrity="sha384-..." crossorigin="anonymous"></script>
//   const device = new Veilstat.Device({ commute: "bus", minutes: 35 }, { cap: 4 });
//   await device.answer("https://collector.example", "travel", ticket);
"use strict";

globalThis.Veilstat = (() => {
  const MILLIONTHS = 1e6;
  const TOP = 1n << 62n;
  const ROUNDS = 4;

  const range = (count) => Array.from({ length: count }, (_, place) => place);
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  const dot = (left, right) => sum(left.map((number, place) => number * right[place]));
  const clamp = (number, low, high) => Math.min(Math.max(number, low), high);
  const within = (number, low, high) => Number.isInteger(number) && low <= number && number <= high;
  const isPowerOfTwo = (number) => (number & (number - 1)) === 0;
  const isPrime = (number) => range(Math.floor(Math.sqrt(number)) - 1).every((place) => number % (place + 2));

  // For a task's values that only some records use. Anything else could take as long to convert as the collector liked.
  function numeric(value) {
    if (typeof value !== "number") throw new Error("The collector sent a task that this device cannot follow.");
    return value;
  }

  function uniformBelow(bound) {
    for (;;) {
      const word = crypto.getRandomValues(new BigUint64Array(1))[0] >> 2n;
      if (word - (word % bound) <= TOP - bound) return word % bound;
    }
  }

  // Each of the ranks holds `base` lots, and the first `width` hold `bonus` more: at most e^epsilon times as many.
  function lottery(symbolCount, width, epsilon) {
    const [symbols, favoured] = [BigInt(symbolCount), BigInt(width)];
    const excess = BigInt(Math.floor(Math.expm1(Math.min(epsilon, 40)) * (1 - 2 ** -40) * 2 ** 62));
    const base = (TOP * TOP) / (symbols * TOP + favoured * excess) || 1n;
    const [earned, room] = [(base * excess) >> 62n, (TOP - symbols * base) / favoured];
    const bonus = earned < room ? earned : room;
    const draw = () => {
      const lot = uniformBelow(symbols * base + favoured * bonus);
      return Number(lot % (lot < favoured * bonus ? favoured : symbols));
    };
    return { base, bonus, draw };
  }

  function hadamardTransform(values) {
    for (let stride = 1; stride < values.length; stride *= 2) {
      for (let low = 0; low < values.length; low++) {
        if (low & stride) continue;
        [values[low], values[low + stride]] = [values[low] + values[low + stride], values[low] - values[low + stride]];
      }
    }
    return values;
  }

  // For each kind: the sizes that it allows, its public coins, and the symbol at a rank, which is one-to-one.
  const RANDOMIZERS = {
    window: {
      allows: ({ draws, size }) => draws <= size,
      words: ({ draws, size }) => (draws === size ? 1 : 2),
      symbol({ draws, size, symbols, width }, input, coins, draw, rank) {
        const value = input[((draws === size ? 0 : coins[1]) + draw) % size];
        const position = (clamp(value || 0, -1, 1) + 1) * ((symbols - width) / 2);
        return (Math.floor(position + coins[0] * 2 ** -32) + rank) % symbols;
      },
    },
    subset: {
      allows: ({ draws }) => draws === 1,
      words: ({ width }) => (width > 1 ? 1 : 0),
      symbol({ symbols, width }, input, coins, draw, rank) {
        const step = width > 1 && isPrime(symbols) ? (coins[0] % (symbols - 1)) + 1 : 1;
        return ((input[0] >>> 0) + (symbols - step) * rank) % symbols;
      },
    },
    hadamard: {
      allows: ({ draws, symbols, width }) => draws === 1 && width === 1 && isPowerOfTwo(symbols),
      words: ({ symbols }) => 31 - Math.clz32(symbols),
      symbol(shape, input, coins, draw, rank) {
        const parity = (word) => sum(range(32).map((bit) => (word >>> bit) & 1)) & 1;
        return rank ^ sum(coins.map((row, bit) => parity(row & input[0]) << bit));
      },
    },
    cap: {
      allows: ({ size, symbols }) => symbols / 2 >= Math.max(64, size + 1) && isPowerOfTwo(symbols),
      words: ({ draws, symbols }) => (draws * ROUNDS * symbols) / 64,
      symbol({ size, symbols }, input, coins, draw, rank) {
        const axes = symbols / 2;
        let values = range(axes).map((axis) => (axis < size ? input[axis] || 0 : 0));
        values[size] = Math.sqrt(Math.max(1 - dot(values, values), 0));
        for (const round of range(ROUNDS)) {
          const sign = (axis) => (coins[((draw * ROUNDS + round) * axes + axis) >> 5] << (axis & 31) < 0 ? -1 : 1);
          values = hadamardTransform(range(axes).map((axis) => sign(axis) * values[((axis * (axis + 1)) / 2) % axes]));
        }
        const axis = range(axes).sort((a, b) => Math.abs(values[b]) - Math.abs(values[a]) || b - a)[rank % axes];
        return 2 * axis + ((values[axis] < 0) ^ (rank >= axes));
      },
    },
  };

  // A value as a table would store it. One that is missing, or that the column cannot hold, is NaN.
  function coded(value, column) {
    // A search would stop at the value, and so tell its place in a very long list by the time that it took.
    if (column.type === "category") return new Map(column.values.map((each, at) => [each, at])).get(value) ?? NaN;
    if (column.type === "date") {
      const day = (date) => Math.floor(date instanceof Date ? date / 864e5 : Date.parse(date.slice(0, 10)) / 864e5);
      const isDate = value instanceof Date || typeof value === "string";
      return clamp(isDate ? day(value) : NaN, day(column.min), day(column.max));
    }
    const isNumber = ["number", "boolean", "bigint"].includes(typeof value);
    return clamp(isNumber ? Number(value) : NaN, column.min ?? 0, column.max ?? 1);
  }

  function feature({ factors, origin, unit, fill, absolute }, codes) {
    const values = factors.map(({ column, test }) => {
      const code = codes.get(column);
      if (typeof test === "string") return Number(Number.isNaN(code) === (test === "null"));
      return test === null || Number.isNaN(code) ? code : Number(code === test);
    });
    const product = values.reduce((total, value) => total * value, 1);
    const filling = numeric(fill ?? NaN);
    const value = ((Number.isNaN(product) ? filling : product) - origin) / unit;
    return absolute ? Math.abs(value) : value;
  }

  // The upper triangle of a symmetric matrix, as a vector of the same length as the whole.
  const triangle = (side, entry) =>
    range(side).flatMap((i) => range(side - i).map((step) => entry(i, i + step) * (step ? Math.SQRT2 : 1)));
  const exp = (score) => Math.exp(clamp(score, -300, 300));
  const scalar = (value, slope, bend, gap) => ({ values: [value], slopes: [slope], curvatures: [bend], gaps: [gap] });

  function kinked(gap, first, rise, width) {
    const slope = (side) => first + (rise / 2) * (1 + side);
    const rounded = slope(width ? clamp(gap / width, -1, 1) : Math.sign(gap));
    return scalar(slope(Math.sign(gap)) * gap, rounded, ((Math.abs(gap) <= width) * rise) / 2 / width, gap);
  }

  const LOSSES = {
    logistic([score], [y]) {
      const chance = 1 / (1 + exp(-score));
      return scalar(Math.log1p(exp(score)) - y * score, chance - y, chance * (1 - chance));
    },
    squared: ([score], [y]) => scalar((score - y) ** 2 / 2, score - y, 1),
    poisson: ([score], [y]) =>
      scalar(exp(score) - y + y * (Math.log(Math.max(y, 1e-300)) - score), exp(score) - y, exp(score)),
    huber([score], [y], width, { delta }) {
      const [gap, reach, sharp] = [score - y, Math.max(delta, width), clamp(score - y, -delta, delta)];
      const rate = delta / reach;
      return scalar(sharp * (gap - sharp / 2), clamp(gap, -reach, reach) * rate, (Math.abs(gap) <= reach) * rate, gap);
    },
    quantile: ([score], [y], width, { level, factor }) => kinked(score - y, -level * factor, factor, width),
    hinge: ([score], [y], width) => kinked(score - 2 * y + 1, -y, 1, width),
    multinomial(scores, targets) {
      const lowered = scores.map((score) => score - Math.max(...scores));
      const total = sum(lowered.map(exp));
      const chances = lowered.map((score) => exp(score) / total);
      return {
        values: [Math.log(total) - dot(targets, lowered)],
        slopes: chances.map((chance, k) => chance - targets[k]),
        curvatures: triangle(scores.length, (i, j) => chances[i] * ((i === j) - chances[j])),
      };
    },
  };

  function evaluate({ features, matrix, scoring }, codes) {
    const row = features.map((each) => feature(each, codes));
    const image = matrix ? matrix.map((weights) => dot(weights, row)) : row;
    if (!scoring) return image.map((number) => number || 0);
    const scores = scoring.x.map((weights) => dot(weights, row));
    const targets = scoring.targets.map((each) => feature(each, codes));
    const factors = LOSSES[scoring.loss](scores, targets, scoring.width, scoring.parameters)[scoring.wanted];
    const known = !Number.isNaN(sum(scores) + sum(targets));
    let basis = scoring.wanted === "slopes" ? image : [1];
    if (scoring.wanted === "curvatures") basis = triangle(image.length, (i, j) => image[i] * image[j]);
    return factors.flatMap((factor) => basis.map((number) => known * factor * number || 0));
  }

  const FUNCTIONS = {
    cell: ({ bins }, codes) => [
      bins.reduce((cell, { column, start, width, count, null: nullable }) => {
        const stray = nullable ? numeric(count) : Number(uniformBelow(BigInt(count)));
        const place = Math.floor(clamp((codes.get(column) - start) / width, 0, count - 1));
        return cell * (count + nullable) + (Number.isNaN(place) ? stray : place);
      }, 0),
    ],
    vector({ formula, norm, bound, scale }, codes) {
      const limit = norm === "inf" ? 1 : 1e100;
      const vector = evaluate(formula, codes).map((number) => clamp(number / bound, -limit, limit));
      const length = { 1: sum(vector.map(Math.abs)), 2: Math.sqrt(dot(vector, vector)), inf: 1 }[norm];
      return vector.map((number) => (number * bound) / scale / Math.max(1, length));
    },
    magnitude({ formula, least, count }, codes) {
      const vector = evaluate(formula, codes);
      return [Math.floor(clamp(2 * Math.log2(Math.sqrt(dot(vector, vector)) / least), 0, count - 1))];
    },
  };

  // The task is text from the collector, so every number that a probability depends on is checked here.
  function checked(task, coins) {
    const { kind, draws, symbols, width, size } = task.shape;
    const randomizer = Object.hasOwn(RANDOMIZERS, kind) && RANDOMIZERS[kind];
    const millionths = Math.round(task.epsilon * MILLIONTHS);
    const sized = within(draws, 1, 100) && within(symbols, 2, 2 ** 17) && within(width, 1, symbols - 1);
    const sound = randomizer && sized && within(size, 1, 2 ** 16) && randomizer.allows(task.shape);
    const isWord = (coin) => within(coin, 0, 2 ** 32 - 1);
    const tossed = sound && coins.length === randomizer.words(task.shape) && coins.every(isWord);
    if (!(tossed && within(millionths, 1, 100 * MILLIONTHS) && Object.hasOwn(FUNCTIONS, task.function.kind))) {
      throw new Error("The collector sent a task that this device cannot follow.");
    }
    return { randomizer, millionths };
  }

  function inputOf(task, record) {
    const read = ([name, column]) => [name, coded(Object.hasOwn(record, name) ? record[name] : null, column)];
    return FUNCTIONS[task.function.kind](task.function, new Map(Object.entries(task.columns).map(read)));
  }

  // A fresh randomized report. Each call spends the task's epsilon again, so pages call `Device.answer` and not this.
  function report(task, coins, record) {
    const { randomizer, millionths } = checked(task, coins);
    const { kind, draws, symbols, width } = task.shape;
    const size = kind === "window" || kind === "cap" ? task.shape.size : 1;
    // Whatever is wrong with the task shows on an empty record, before the real one is read.
    if (inputOf(task, {}).length !== size) throw new Error("The task's function does not fit its randomizer.");
    let input = [];
    try {
      input = inputOf(task, record);
    } catch {
      // A task that fails on some records only must not learn that from silence.
    }
    input = range(size).map((place) => (Number.isFinite(input[place]) ? input[place] : 0));
    const ranks = lottery(symbols, width, millionths / MILLIONTHS / draws);
    return range(draws).map((draw) => randomizer.symbol(task.shape, input, coins, draw, ranks.draw()));
  }

  function settled(request) {
    return new Promise((resolve, reject) => {
      request.onsuccess = request.oncomplete = () => resolve(request.result);
      request.onerror = request.onabort = () => reject(request.error);
    });
  }

  async function post(url, body) {
    const options = { method: "POST", credentials: "omit", referrerPolicy: "no-referrer", body: JSON.stringify(body) };
    const response = await fetch(url, { ...options, headers: { "Content-Type": "application/json" } });
    if (!response.ok) throw new Error(`The collector answered ${response.status}. Try again.`);
    return response.json();
  }

  class Device {
    #record;
    #cap;
    #store;

    // `cap` is the most epsilon that this browser will ever spend under the name `ledger`, on any collection.
    constructor(record, { cap, ledger = "veilstat" } = {}) {
      if (!(Number.isFinite(cap) && cap > 0)) throw new TypeError("Give the device a cap: its most epsilon, in all.");
      [this.#record, this.#cap] = [{ ...record }, Math.round(cap * MILLIONTHS)];
      const opening = indexedDB.open(ledger);
      opening.onupgradeneeded = () => opening.result.createObjectStore("reports", { keyPath: "ticket" });
      this.#store = settled(opening);
    }

    async spent() {
      return sum((await this.#entries()).map((entry) => entry.millionths)) / MILLIONTHS;
    }

    // Resolves to "accepted", "wait", "over_cap", "repeated", "late", "closed" or "unknown". If it rejects, call again.
    async answer(url, collection, ticket) {
      const base = `${url.replace(/\/+$/, "")}/v1/collections/${encodeURIComponent(collection)}`;
      let entry = (await this.#entries()).find((each) => each.ticket === ticket);
      if (!entry) {
        const { assignments, tasks } = await post(`${base}/tasks`, { ticket });
        const [{ status, task, coins }] = assignments;
        if (status !== "ready") return status;
        entry = await this.#debit(ticket, tasks[task], coins);
        if (!entry) return "over_cap";
      }
      const { outcomes } = await post(`${base}/reports/batch`, { reports: [{ ticket, symbols: entry.symbols }] });
      return outcomes[0] === "repeated" ? "accepted" : outcomes[0];
    }

    async #entries() {
      return settled((await this.#store).transaction("reports").objectStore("reports").getAll());
    }

    // One transaction tests the cap and stores the report, so that two tabs cannot both spend the same epsilon.
    async #debit(ticket, task, coins) {
      const fresh = { ticket, millionths: checked(task, coins).millionths, symbols: report(task, coins, this.#record) };
      const transaction = (await this.#store).transaction("reports", "readwrite", { durability: "strict" });
      const reading = transaction.objectStore("reports").getAll();
      let entry;
      reading.onsuccess = () => {
        entry = reading.result.find((each) => each.ticket === ticket);
        if (entry || sum(reading.result.map((each) => each.millionths)) + fresh.millionths > this.#cap) return;
        transaction.objectStore("reports").add((entry = fresh));
      };
      await settled(transaction);
      return entry;
    }
  }

  return { Device, internals: { RANDOMIZERS, inputOf, lottery, report } };
})();
