//! When and where a label was heard.

use std::collections::BTreeSet;

use birdsong::hmm::nalgebra::DMatrix;
use birdsong::io::jiff::ToSpan;
use birdsong::io::jiff::civil::Date;
use birdsong::plot::{Axis, Chart, Figure, Series};
use birdsong::survey::{Activity, Count};

/// A longer gap between two dates with sound, as between seasons, is drawn as one column.
const MAX_GAP_DAYS: usize = 7;

/// Three charts of calls: by time of day, by date and hour, and by date and site. `None` if no time
/// is known. A date starts at `first_hour`.
pub fn figure(activity: &Activity<'_>, label: &str, first_hour: i8) -> Option<Figure> {
    let by_date = activity.tally(label, |slot| slot.date);
    let dates = with_gaps(&Vec::from_iter(by_date.keys().flatten().copied()));
    let by_hour = activity.tally(label, |slot| slot.hour);
    let hours = span_of_hours(first_hour, |hour| by_hour.contains_key(&Some(hour)))?;
    let has_hours = by_date.values().any(|count| count.hours.is_some());
    let quantity = if has_hours { "Calls an hour" } else { "Calls" };
    let value = |count: Option<&Count>| match count {
        Some(count) if has_hours => count.per_hour().unwrap_or(f64::NAN),
        Some(count) => count.calls as f64,
        None => f64::NAN,
    };
    let hour_axis = || {
        let names = hours.iter().map(|hour| format!("{hour:02}"));
        Axis::categories("Hour of the day", names)
    };
    let date_axis = || {
        let title = if first_hour == 0 { "Day" } else { "Night of" };
        let name = |date: &Option<Date>| date.map_or("…".into(), |date| date.to_string());
        Axis::categories(format!("{title} (grey: no data)"), dates.iter().map(name))
    };

    let points = (0..hours.len()).map(|row| (row as f64, value(by_hour.get(&Some(hours[row])))));
    let highest = points.clone().fold(1e-3, |most, (_, y)| y.max(most));
    let daily = Chart::new(hour_axis(), Axis::linear(quantity))
        .y_range(-0.05 * highest..=1.05 * highest)
        .series(Series::line_with_dots(points));

    let cells = activity.tally(label, |slot| (slot.hour, slot.date));
    let times = DMatrix::from_fn(hours.len(), dates.len(), |row, column| {
        value(dates[column].and_then(|date| cells.get(&(Some(hours[row]), Some(date)))))
    });
    let cells = activity.tally(label, |slot| (slot.site, slot.date));
    let sites = Vec::from_iter(cells.keys().map(|key| key.0).collect::<BTreeSet<_>>());
    let places = DMatrix::from_fn(sites.len(), dates.len(), |row, column| {
        value(dates[column].and_then(|date| cells.get(&(sites[row], Some(date)))))
    });
    let seasonal = Figure::stack([
        Chart::heat_map(&times, date_axis(), hour_axis(), quantity),
        Chart::heat_map(
            &places,
            date_axis(),
            Axis::categories("Site", sites),
            quantity,
        ),
    ]);
    Some(Figure::stack([daily]).title(label).above(seasonal))
}

/// The hours from the first with data to the last, in a day that starts at `first_hour`.
fn span_of_hours(first_hour: i8, is_known: impl Fn(i8) -> bool) -> Option<Vec<i8>> {
    let hours = Vec::from_iter((0..24).map(|hour| (first_hour + hour) % 24));
    let first = hours.iter().position(|&hour| is_known(hour))?;
    let last = hours.iter().rposition(|&hour| is_known(hour))?;
    Some(hours[first..=last].to_vec())
}

/// The dates, which are in order, and those between them. `None` stands for a long gap.
fn with_gaps(dates: &[Date]) -> Vec<Option<Date>> {
    let filled = dates.windows(2).flat_map(|pair| {
        let until_next = pair[0].series(1.day()).take_while(|&date| date < pair[1]);
        if until_next.clone().nth(1 + MAX_GAP_DAYS).is_some() {
            vec![Some(pair[0]), None]
        } else {
            until_next.map(Some).collect()
        }
    });
    filled.chain(dates.last().copied().map(Some)).collect()
}

#[cfg(test)]
mod tests {
    use birdsong::io::jiff::civil::date;

    use super::*;

    #[test]
    fn the_hours_run_from_the_first_with_sound_to_the_last() {
        let hours = span_of_hours(12, |hour| [1, 22, 23].contains(&hour));
        assert_eq!(hours.unwrap(), [22, 23, 0, 1]);
        assert_eq!(span_of_hours(0, |_| false), None);
    }

    #[test]
    fn a_short_gap_keeps_its_dates_and_a_long_one_is_one_column() {
        let columns = with_gaps(&[1, 3, 30].map(|day| date(2024, 5, day)));
        let days = Vec::from_iter(columns.iter().map(|date| date.map(Date::day)));
        assert_eq!(days, [Some(1), Some(2), Some(3), None, Some(30)]);
    }
}
