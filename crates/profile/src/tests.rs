mod floors;

use crate::advice::{self, Advice};
use crate::record::{self, Activity, Error, Interval, Kind, Peaks, Process, Record, Region, Size, Subject, Unit};
use crate::summary::Summary;
use crate::{Profile, comparison, report, timeline, trace, units};
use gangway_abi::message::{Message, encode};

const MICROSECOND: u64 = 1000;
const MILLISECOND: u64 = 1000 * MICROSECOND;
const FULL_GRID: Size = Size::Launch { gangs: 4096, threads_per_gang: 128, bytes: 0, workload: None };

/// Makes the records of a process whose activities follow one another.
struct Script {
    records: Vec<Record>,
    subjects: usize,
    activities: usize,
    now: u64,
    queue: Option<u64>,
}

impl Script {
    fn new(rank: u64) -> Self {
        let process = Process { rank: Some(rank), epoch: (1 << 60) + rank * MILLISECOND, ..Process::default() };
        Self { records: vec![Record::Process(process)], subjects: 0, activities: 0, now: 0, queue: None }
    }

    fn subject(&mut self, (file, line, directive): (&str, u64, &str), kind: Kind, name: &str) -> (usize, Kind) {
        let (file, function, device) = (file.into(), "main".into(), "nvidia".into());
        let region = Region { file, line, function, name: directive.into(), device };
        self.records.push(Record::Subject(Subject { region, kind, line, name: name.into() }));
        self.subjects += 1;
        (self.subjects - 1, kind)
    }

    fn run(&mut self, (subject, kind): (usize, Kind), duration: u64, size: Size) -> &mut Self {
        let on_host = Interval { start: self.now, duration };
        let activity = Activity { subject, thread: 0, device_number: 0, queue: self.queue, on_host, size };
        self.records.push(Record::Activity(activity));
        if kind.is_queued() {
            self.records.push(Record::Timing { activity: self.activities, on_device: on_host });
        }
        (self.activities, self.now) = (self.activities + 1, self.now + duration);
        self
    }

    fn file(&self) -> Vec<u8> {
        let mut file = record::header();
        self.records.iter().for_each(|record| record.encode(&mut file));
        file
    }

    fn profile(&self) -> Profile {
        let mut profile = Profile::default();
        profile.add(&self.file()).unwrap();
        profile
    }

    fn advice(&self) -> Vec<Advice> {
        advice::rank(&Summary::new(&self.profile())).advice
    }
}

fn array(number: u64) -> Size {
    Size::Data { address: number << 32, bytes: 8 << 20 }
}

/// Ten steps that each upload `a` and `b`, run a kernel and download `a`.
fn laplace(rank: u64, file: &str) -> Script {
    let (mut script, region) = (Script::new(rank), (file, 2, "kernels"));
    let subjects = [(Kind::Upload, "a"), (Kind::Upload, "b"), (Kind::Kernel, "main_2_gpu"), (Kind::Download, "a")];
    let [a_up, b_up, kernel, a_down] = subjects.map(|(kind, name)| script.subject(region, kind, name));
    for step in 1..=10 {
        script.run(a_up, MILLISECOND, array(1)).run(b_up, MILLISECOND, array(2));
        script.run(kernel, step * step * MICROSECOND, FULL_GRID).run(a_down, MILLISECOND, array(1));
    }
    let message = |text: &str| Message { line: 2, outer_line: 2, text: text.into(), ..Message::default() };
    let feedback = encode(&["Generating copy(a)", "Generating copyin(b)"].map(message));
    script.records.extend([Record::Unit(Unit { file: file.into(), feedback }), Record::Exit]);
    script
}

fn everything(profile: &Profile, source: &str) -> [String; 2] {
    let (summary, mut page, mut json) = (Summary::new(profile), Vec::new(), Vec::new());
    report::write(&summary, &advice::rank(&summary), |_| Some(source.into()), &mut page).unwrap();
    trace::write(profile, &mut json).unwrap();
    [page, json].map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn a_file_cut_anywhere_gives_the_records_before_the_cut() {
    let script = laplace(0, "a.c");
    let file = script.file();
    for length in record::header().len()..=file.len() {
        let records: Vec<Record> = record::read(&file[..length]).unwrap().collect();
        assert!(script.records.starts_with(&records));
        assert_eq!(records.len() == script.records.len(), length == file.len());
    }
}

#[test]
fn other_versions_and_other_files_are_refused() {
    let mut file = record::header();
    *file.last_mut().unwrap() = 1;
    assert_eq!(Profile::default().add(&file), Err(Error::Version(record::VERSION + (1 << 24))));
    assert_eq!(Profile::default().add(b"int main;"), Err(Error::NotAProfile));
}

#[test]
fn a_damaged_file_still_gives_a_report() {
    let file = laplace(0, "a.c").file();
    for place in record::header().len()..400 {
        let (mut damaged, mut profile) = (file.clone(), Profile::default());
        damaged[place..place + 1 + place % 12].fill(0xff);
        profile.add(&damaged).unwrap();
        assert!(everything(&profile, "")[0].ends_with("</html>\n"));
    }
}

#[test]
fn ranks_share_rows_and_a_clock() {
    let mut profile = laplace(1, "a.c").profile();
    profile.add(&laplace(0, "a.c").file()).unwrap();
    let tables = Summary::new(&profile).tables();
    let kernel: Vec<&str> = tables[0].rows[0].iter().map(|cell| cell.text.as_str()).collect();
    let times = ["1.3%", "770 us", "20", "38.5 us", "30.5 us", "1.00 us", "100 us"];
    assert_eq!(kernel, [&times[..], &["4096", "128", "nvidia", "a.c:2", "main_2_gpu"]].concat());
    let starts = profile.runs.iter().map(|run| timeline::tracks(&profile, run)[0].bars[0].interval.start);
    assert_eq!(starts.collect::<Vec<_>>(), [0, MILLISECOND]);
}

#[test]
fn repeated_copies_get_a_data_region_in_the_files_language() {
    for (file, sentinel) in [("a.cpp", "#pragma acc"), ("a.F90", "!$acc")] {
        let [advice] = &laplace(0, file).advice()[..] else { panic!("one piece of advice is due") };
        assert_eq!(advice.directive, format!("{sentinel} data copy(a) copyin(b)"));
        assert_eq!((&advice.place, advice.at_stake), (&format!("{file}:2"), 27 * MILLISECOND));
    }
}

#[test]
fn copies_of_different_blocks_should_overlap_unless_they_are_queued() {
    for (queue, expected) in [(None, &["#pragma acc parallel loop ... async(block)"][..]), (Some(1), &[])] {
        let (mut script, region) = (Script { queue, ..Script::new(0) }, ("a.c", 2, "parallel loop"));
        let (upload, kernel) = (script.subject(region, Kind::Upload, "a"), script.subject(region, Kind::Kernel, "k"));
        (1..9).for_each(|block| _ = script.run(upload, MILLISECOND, array(block)).run(kernel, MILLISECOND, FULL_GRID));
        assert_eq!(script.advice().iter().map(|each| &each.directive).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn advice_is_ranked_by_the_time_at_stake() {
    let (mut script, region) = (Script::new(0), ("a.c", 5, "parallel loop"));
    let (construct, tiny) = (script.subject(region, Kind::Construct, ""), script.subject(region, Kind::Kernel, "tiny"));
    for _ in 0..1000 {
        script.run(tiny, 3 * MICROSECOND, FULL_GRID).run(construct, 10 * MICROSECOND, Size::None);
    }
    for (line, gangs, duration) in [(10, 1, 20 * MILLISECOND), (20, 32, 4 * MILLISECOND), (30, 4096, 50 * MILLISECOND)]
    {
        let kernel = script.subject(("a.c", line, "kernels"), Kind::Kernel, "k");
        script.run(
            kernel,
            duration,
            Size::Launch { gangs, threads_per_gang: gangs.min(128), bytes: 0, workload: None },
        );
    }
    let expected = [("a.c:10", "loop independent"), ("a.c:5", "... async"), ("a.c:20", "collapse(2)")];
    let advice = script.advice();
    assert_eq!(advice.len(), expected.len(), "{advice:?}");
    for (advice, (place, ending)) in advice.iter().zip(expected) {
        assert!(advice.place == place && advice.directive.ends_with(ending), "{advice:?}");
    }
}

#[test]
fn rates_are_set_against_the_peaks_of_the_memory_and_the_link() {
    let (mut script, region) = (Script::new(0), ("a.c", 2, "parallel loop"));
    script.records.push(Record::Peaks(Peaks { model: "GPU".into(), memory: 2_000_000_000_000, link: 16 << 30 }));
    let (kernel, upload) = (script.subject(region, Kind::Kernel, "k"), script.subject(region, Kind::Upload, "a"));
    script.run(
        kernel,
        MILLISECOND,
        Size::Launch { gangs: 1, threads_per_gang: 1, bytes: 1_500_000_000, workload: None },
    );
    let text = Summary::new(&script.run(upload, MILLISECOND, array(1)).profile()).to_string();
    assert!(text.contains("1.50 TB/s    75.0%") && text.contains("8.39 GB/s    48.8%"), "{text}");
    let text = Summary::new(&script.run(kernel, MILLISECOND, FULL_GRID).profile()).to_string();
    assert!(text.contains("2.00 ms") && text.contains(">= 1.50 GB  >= 750 GB/s  >= 37.5%"), "{text}");
}

fn words(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn each_rank_has_its_figures_and_the_busiest_is_named() {
    let mut profile = Profile::default();
    for rank in 0..2 {
        let mut script = Script::new(rank);
        let (kernel, call) = (
            script.subject(("a.c", 2, "kernels"), Kind::Kernel, "k"),
            script.subject(("", 0, "MPI_Wait"), Kind::Mpi, ""),
        );
        script.run(kernel, (1 + 2 * rank) * MILLISECOND, FULL_GRID).run(call, (3 - 2 * rank) * MILLISECOND, Size::None);
        profile.add(&script.file()).unwrap();
    }
    let text = Summary::new(&profile).to_string();
    assert!(text.contains("rank 1 take 1.00 ms (50.0%) more than the mean"), "{text}");
    assert!(words(&text).contains(&"4.00 ms 1.00 ms 0 ns 0 ns 3.00 ms , rank 0".to_owned()), "{text}");
}

#[test]
fn a_comparison_follows_kernels_whose_lines_have_moved() {
    let mut after = Script::new(0);
    let (upload, kernel) = (
        after.subject(("a.c", 1, "data"), Kind::Upload, "a"),
        after.subject(("a.c", 3, "kernels"), Kind::Kernel, "main_3_gpu"),
    );
    after.run(upload, MILLISECOND, array(1));
    (0..10).for_each(|_| _ = after.run(kernel, 77 * MICROSECOND, FULL_GRID));
    let profiles = [laplace(0, "a.c").profile(), after.profile()];
    let text = comparison::compare(profiles.each_ref().map(Summary::new).each_ref()).to_string();
    let expected = [
        "-10.0 ms 10.0 ms 0 ns gone 10 to 0 a.c:2 upload b",
        "-10.0 ms 10.0 ms 0 ns gone 10 to 0 a.c:2 download a",
        "-9.00 ms 10.0 ms 1.00 ms 0.10 10 to 1 a.c:1 upload a",
        "+385 us 385 us 770 us 2.00 10 a.c:3 main_3_gpu",
    ];
    assert_eq!(words(&text)[4..], expected, "{text}");
}

#[test]
fn names_and_source_stay_text() {
    let [page, json] = everything(&laplace(0, "</script><i>\"\\\n.c").profile(), "\nif (a<i && b) {}\n");
    assert!(!page.contains("<i>") && page.matches("</script>").count() == 2);
    assert!(page.contains("<pre>if (a&lt;i &amp;&amp; b) {}</pre>") && page.contains(">Generating copyin(b)</span>"));
    assert!(json.contains(r#""where":"\u003c/script>\u003ci>\"\\\u000a.c:2""#));
}

#[test]
fn quantities_keep_three_digits() {
    assert_eq!([0, 999, 9_996, 999_600, 1 << 42].map(units::time), ["0 ns", "999 ns", "10.0 us", "1.00 ms", "4398 s"]);
}
